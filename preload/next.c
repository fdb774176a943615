#include "preload/next.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>

struct next next;

static bool is_malloc_hidden(void)
{
    /* A program that is not position-independent may have a stub under that name, which is no definition. */
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    Dl_info owner;
    ElfW(Sym) *symbol = NULL;
    return first != (void *)malloc && dladdr1(first, &owner, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

/* `found` is what dlsym() gave: either version, according to glibc's age. dlvsym() passes over a definition
 * that has no version, so if `found` is neither, it is such an interposer's and stands for both. */
static void *find_version(void *found, const char *name, const char *old, const char *current,
                          void *old_place)
{
    void *in_old = dlvsym(RTLD_NEXT, name, old), *in_current = dlvsym(RTLD_NEXT, name, current);
    bool has_versions = found == in_old || found == in_current;
    memcpy(old_place, has_versions ? &in_old : &found, sizeof found);
    return has_versions ? in_current : found;
}

/* All at once, because a hook's first call may come from a signal handler or a vfork child. dlsym() allocates
 * only when it fails, and glibc has every one of these. */
void next_resolve(void)
{
    static bool resolved;
    if (resolved)
        return;
    resolved = true;
#define NEXT_LOOK_UP(name) next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name);
    NEXT_FUNCTIONS(NEXT_LOOK_UP)
#define NEXT_LOOK_UP_VERSIONS(name, versions) \
    next.name = (__typeof__(next.name))find_version((void *)next.name, #name, versions, &next.old_##name);
    NEXT_VERSIONED(NEXT_LOOK_UP_VERSIONS)
    if (strverscmp(gnu_get_libc_version(), "2.39") >= 0) {
        NEXT_LOOK_UP(pidfd_spawn)
        NEXT_LOOK_UP(pidfd_spawnp)
    }
    next.is_malloc_hidden = is_malloc_hidden();
}
