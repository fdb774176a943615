/* tool.c: an OMPT tool that prints which file each region is opened from. */
#include <dlfcn.h>
#include <stdio.h>

enum { PARALLEL_BEGIN = 3 };

static void on_begin(void *task, void *frame, void *region, unsigned threads, int flags, const void *code)
{
    (void)task, (void)frame, (void)region, (void)threads, (void)flags;
    Dl_info info = { .dli_fname = "nowhere" };
    dladdr(code, &info);
    dprintf(2, "opened by %s\n", info.dli_fname);
}

static int begin(int (*(*look_up)(const char *))(int, __typeof__(on_begin) *))
{
    return look_up("ompt_set_callback")(PARALLEL_BEGIN, on_begin) != 0;
}

static void end(void)
{
}

void *ompt_start_tool(void);
void *ompt_start_tool(void)
{
    static struct {
        __typeof__(begin) *begin;
        __typeof__(end) *end;
        void *data;
    } tool = { begin, end, NULL };
    return &tool;
}
