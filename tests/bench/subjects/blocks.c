/* blocks pairs|keep COUNT: allocates small blocks, frees each at once or never, and prints the ns for one. */
#include "tests/subject.h"

#include <string.h>

DISTINCT static void pairs(long count)
{
    for (long i = 0; i < count; i++) {
        void *block = malloc(64);
        USE(block);
        free(block);
    }
}

DISTINCT static void keep(long count)
{
    static void **newest;
    for (long i = 0; i < count; i++) {
        void **block = malloc(16);
        REQUIRE(block);
        *block = newest;
        newest = block;
    }
    USE(newest);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    long count = atol(argv[2]);
    long long start = clock_us(CLOCK_MONOTONIC);
    (strcmp(argv[1], "keep") == 0 ? keep : pairs)(count);
    printf("%f\n", 1000.0 * (double)(clock_us(CLOCK_MONOTONIC) - start) / (double)count);
    return 0;
}
