/* What a plugin depends on, and a plugin too. */
#include "tests/subject.h"

#include <malloc.h>

/* Fails unless the block comes from glibc. */
DISTINCT void helper_keeps(void)
{
    static void *volatile kept;
    size_t before = mallinfo2().hblks;
    kept = malloc(64 << 20);
    REQUIRE(kept && (size_t)mallinfo2().hblks == before + 1);
}

void play(void)
{
    helper_keeps();
}

void release(void *block)
{
    free(block);
}
