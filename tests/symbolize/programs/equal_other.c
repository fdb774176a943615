#include <stdlib.h>

extern void *volatile kept __attribute__((visibility("hidden")));

void elsewhere(size_t size)
{
    *(char *)(kept = malloc(size)) = 1; /* elsewhere's */
}
