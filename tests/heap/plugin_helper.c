/* What a plugin depends on, and a plugin too. */
#include "tests/subject.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <string.h>

/* Fails unless the block comes from glibc. Before 2.34, that passes every call on to a preloaded jemalloc. */
DISTINCT void helper_keeps(void)
{
    static void *volatile kept;
    bool is_passed_on = strverscmp(gnu_get_libc_version(), "2.34") < 0 && dlsym(RTLD_DEFAULT, "mallctl");
    size_t before = mallinfo2().hblks;
    kept = malloc(64 << 20);
    REQUIRE(kept && (is_passed_on || (size_t)mallinfo2().hblks == before + 1));
}

void play(void)
{
    helper_keeps();
}

void release(void *block)
{
    free(block);
}
