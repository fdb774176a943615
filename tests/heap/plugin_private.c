/* A plugin with a malloc of its own, and a function that only happens to have an allocator's name. */
#include "tests/subject.h"

static char arena[1000];

void *malloc(size_t size)
{
    return arena + size;
}

void *tc_malloc(size_t size)
{
    return arena + size;
}

void play(void)
{
    void *(*volatile allocate)(size_t) = malloc;
    REQUIRE(allocate(10) == arena + 10 && tc_malloc(20) == arena + 20);
}
