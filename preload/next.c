/* next.c: reads the loader's list itself. Before glibc 2.34 dlsym() allocates even when it succeeds, and so
 * would enter a hook that is not ready, or an allocator that is in the middle of calling one. */
#include "preload/next.h"

#include "preload/dso.h"
#include "preload/musl.h"

#include <gnu/lib-names.h>
#include <string.h>

struct next next;

static const struct link_map *ours, *last; /* Of those that were loaded with the program. */

#define NEXT_ROW(name) { #name, NULL, &next.name },
#define NEXT_OLD_ROW(name, version) { #name, version, &next.old_##name },
static const struct wanted {
    const char *name, *version;
    void *place;
} wanted[] = { NEXT_FUNCTIONS(NEXT_ROW) NEXT_VERSIONED(NEXT_OLD_ROW) };

static void take_from(const struct dso *module)
{
    for (const struct wanted *row = wanted; row < wanted + sizeof wanted / sizeof *wanted; row++) {
        uintptr_t address;
        memcpy(&address, row->place, sizeof address);
        address = address ?: dso_resolve(module, row->name, row->version);
        memcpy(row->place, &address, sizeof address);
    }
}

/* All at once, because a hook's first call may come from a signal handler or a vfork child. */
void next_resolve(void)
{
    static bool resolved;
    if (resolved)
        return;
    resolved = true;
    if (musl_is_host()) {
        /* For the call that is under way, and for a constructor that has copied a hook's address. */
        for (const struct wanted *row = wanted; row < wanted + sizeof wanted / sizeof *wanted; row++)
            memcpy(row->place, &(void *){ musl_find(row->name) }, sizeof(void *));
        musl_step_aside();
        return;
    }
    bool is_after_libc = false;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        struct dso module;
        last = map;
        if (map->l_ld == _DYNAMIC) {
            ours = map;
        } else if (dso_read_symbols(&module, map)) {
            /* If glibc comes first, nothing calls our hooks, but we call its functions all the same. */
            if (dso_is_glibc(&module) || (ours && !is_after_libc))
                take_from(&module);
            next.is_malloc_hidden |= !ours && dso_find(&module, "malloc");
            is_after_libc |= strcmp(basename(module.path), LIBC_SO) == 0;
        }
    }
}

void *next_find(const char *name)
{
    uintptr_t found = 0;
    for (const struct link_map *map = ours; map != last && !found;) {
        struct dso module;
        map = map->l_next;
        found = dso_read_symbols(&module, map) ? dso_resolve(&module, name, NULL) : 0;
    }
    return (void *)found;
}
