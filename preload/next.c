#include "preload/next.h"

#include <link.h>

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
    next.is_malloc_hidden = is_malloc_hidden();
}
