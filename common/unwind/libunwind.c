#include "common/unwind/libunwind.h"

#include <dlfcn.h>

/* libunwind's header turns each name into the symbol for this processor. */
#define QUOTE(text) #text
#define FIND(library, name) dlsym(library, LIBUNWIND_PREFIX QUOTE(name))

static struct libunwind found;
static __typeof__(unw_set_caching_policy) *set_policy;

/* RTLD_LOCAL, or its _Unwind_* functions would take over the exceptions of C++ libraries in a C program. */
bool libunwind_open(const char *file)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    __typeof__(unw_create_addr_space) *create_space = FIND(library, unw_create_addr_space);
    set_policy = FIND(library, unw_set_caching_policy);
    found = (struct libunwind){ .init_remote = FIND(library, unw_init_remote),
                                .step = FIND(library, unw_step),
                                .get_reg = FIND(library, unw_get_reg),
                                .reg_states_iterate = FIND(library, unw_reg_states_iterate),
                                .search_unwind_table = FIND(library, UNW_OBJ(dwarf_search_unwind_table)) };
    return create_space && set_policy && found.init_remote && found.step && found.get_reg &&
           found.reg_states_iterate && found.search_unwind_table &&
           (found.space = create_space(&tables_accessors, 0));
}

bool libunwind_initialise(void)
{
    if (set_policy(found.space, UNW_CACHE_NONE) == 0)
        tables_library = found;
    return tables_library.space;
}
