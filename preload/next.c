#include "preload/next.h"

#include <stdbool.h>

struct next next;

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
}
