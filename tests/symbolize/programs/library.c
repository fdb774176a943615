/* Stripping leaves only the two exported names, with the static functions between them. */
#include <stdlib.h>

void *volatile kept;

void before(void)
{
    kept = malloc(6001);
}

__attribute__((noinline)) static void first_secret(void)
{
    kept = malloc(6002);
    kept = malloc(6003);
}

__attribute__((noinline)) static void second_secret(void)
{
    kept = malloc(6004);
}

void entry(void)
{
    before();
    first_secret();
    second_secret();
    kept = NULL;
}
