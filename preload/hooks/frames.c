/* frames.c: hears of the unwind tables that a JIT compiler gives to libgcc. The hooks have libgcc's versions
 * and no default one, so only code that was linked against it finds them. */
#include "preload/dso.h"
#include "preload/next.h"
#include "preload/state.h"

#include <string.h>

struct search {
    const char *name;
    uintptr_t caller;
    struct dso calling;
    bool is_past_us;
    uintptr_t found;
};

static int find_caller(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    return dso_read(&search->calling, info) && dso_holds(&search->calling, search->caller);
}

static bool needs(const struct dso *module, const char *path)
{
    const ElfW(Dyn) *entry = (const void *)segment_start(&module->segments, PT_DYNAMIC);
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(module->names + entry->d_un.d_val, basename(path)) == 0)
            return true;
    return false;
}

/* Plugins may each have an unwinder of their own. The caller's comes first. */
static int find_definition(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    struct dso module;
    if (!dso_read(&module, info))
        return 0;
    uintptr_t found = search->is_past_us ? dso_find(&module, search->name) : 0;
    search->is_past_us |= dso_holds(&module, (uintptr_t)find_definition);
    bool is_callers = found && needs(&search->calling, module.path);
    search->found = is_callers || !search->found ? found : search->found;
    return is_callers;
}

/* None has more arguments. */
typedef void *frame_function(const void *tables, void *object, void *text, void *data);

/* Returns the function that the caller meant. libgcc may have come with a plugin, and may go with it. */
static __attribute__((noinline)) frame_function *hear(const char *name, enum unwind_change kind,
                                                      const void *tables, void *caller)
{
    process_modes();
    if (session.arena && !session.is_confined) {
        uint8_t before = inside_enter(INSIDE_US);
        unwind_change_tables(tables, kind);
        inside_leave(before);
        if (process.shared)
            process.shared->registered = (uintptr_t)&unwind_registered;
    }
    struct search search = { name, (uintptr_t)caller, .found = (uintptr_t)next_find(name) };
    if (!search.found) {
        if (!dl_iterate_phdr(find_caller, &search))
            search.calling = (struct dso){ 0 };
        dl_iterate_phdr(find_definition, &search);
    }
    return (frame_function *)search.found;
}

#define HOOK(name, version, kind)                                                          \
    EXPORT frame_function hook##name;                                                      \
    void *hook##name(const void *tables, void *object, void *text, void *data)             \
    {                                                                                      \
        frame_function *function = hear(#name, kind, tables, __builtin_return_address(0)); \
        return function ? function(tables, object, text, data) : NULL;                     \
    }                                                                                      \
    __asm__(".symver hook" #name ", " #name "@" version ", remove")

#ifdef __aarch64__
#define FIRST_VERSION "GLIBC_2.0"
#else
#define FIRST_VERSION "GCC_3.0"
#endif

HOOK(__register_frame, FIRST_VERSION, UNWIND_ADD_TABLE);
HOOK(__register_frame_info, FIRST_VERSION, UNWIND_ADD_TABLE);
HOOK(__register_frame_info_bases, "GCC_3.0", UNWIND_ADD_TABLE);
HOOK(__register_frame_table, FIRST_VERSION, UNWIND_ADD_LIST);
HOOK(__register_frame_info_table, FIRST_VERSION, UNWIND_ADD_LIST);
HOOK(__register_frame_info_table_bases, "GCC_3.0", UNWIND_ADD_LIST);
HOOK(__deregister_frame, FIRST_VERSION, UNWIND_WITHDRAW);
HOOK(__deregister_frame_info, FIRST_VERSION, UNWIND_WITHDRAW);
HOOK(__deregister_frame_info_bases, "GCC_3.0", UNWIND_WITHDRAW);
