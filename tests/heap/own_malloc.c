/* Has its own allocator, which no preloaded library can come before. */
#include "tests/subject.h"

#include <string.h>

static _Alignas(16) char arena[1 << 24];
static size_t used;

void *malloc(size_t size)
{
    used += (size + 31) & -(size_t)16;
    REQUIRE(used < sizeof arena / 2);
    return arena + used - ((size + 15) & -(size_t)16);
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

void free(void *block)
{
    (void)block;
}

int main(void)
{
    USE(malloc(1 << 20));
    return 0;
}
