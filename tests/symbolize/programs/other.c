#include <stdlib.h>

extern void *volatile kept;

__attribute__((noinline)) static void helper(void)
{
    kept = malloc(1003); /* 1003 */
}

__attribute__((noinline)) void other(void)
{
    helper();
    kept = NULL;
}
