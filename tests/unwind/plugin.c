/* plugin.c: built several times, with the same code at the same addresses, and frames of a chosen size. */
#include "tests/unwind/odd_frames.h"
#include "tests/unwind/trail.h"

#include <dlfcn.h>
#include <gconv.h>

static callee *last_function;

void plugin_call(const struct trail *trail, callee *function)
{
    char room[FRAME_BYTES];
    USE(room);
    last_function = function;
    function(TRAIL(trail));
}

static void check_in_plugin(const void *trail)
{
    require_whole_stack(&(struct trail){ trail, 0 });
}

__attribute__((destructor)) static void on_unload(void)
{
    if (last_function)
        plugin_call(NULL, check_in_plugin);
}

/* As an iconv module. */
int gconv_init(struct __gconv_step *step)
{
    step->__min_needed_from = step->__max_needed_from = step->__min_needed_to = step->__max_needed_to = 1;
    plugin_call(NULL, (callee *)dlsym(RTLD_DEFAULT, "check_plugin_frame"));
    return __GCONV_OK;
}

int gconv(void)
{
    return __GCONV_ILLEGAL_INPUT;
}
