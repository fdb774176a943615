#include <stdlib.h>

void *volatile library_kept;

void *library_block(void)
{
    return malloc(7013);
}

__attribute__((noinline)) static void *library_inner(void)
{
    return library_kept = malloc(7014);
}

void *library_chain(void)
{
    return library_inner();
}

void *library_wrapper(size_t size)
{
    return malloc(size);
}
