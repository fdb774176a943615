/* blocks pairs|spread|keep COUNT [THREADS [LIVE_MIB]]: each thread allocates small blocks, 10 frames deep,
 * and frees each at once or never. Prints the ns that one takes: by the clock, or with several threads in CPU
 * time. */
#include "tests/subject.h"

#include <pthread.h>
#include <string.h>

enum { DEPTH = 10, LARGE = 1 << 18, SPREAD = 64 };

static long count;
static void (*work)(void);
static pthread_barrier_t barrier;

DISTINCT static void pairs(void)
{
    for (long i = 0; i < count; i++) {
        void *block = malloc(64);
        USE(block);
        free(block);
    }
}

/* One address could be lucky in a filter of sampled blocks. */
DISTINCT static void spread(void)
{
    for (long i = 0; i < count; i++) {
        void *block = malloc(16 * (1 + i % SPREAD));
        USE(block);
        free(block);
    }
}

DISTINCT static void keep(void)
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

DISTINCT static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        descend(depth - 1);
    else
        work();
    USE(depth);
}

static void *run(void *unused)
{
    pthread_barrier_wait(&barrier);
    descend(DEPTH - 4);
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    work = strcmp(argv[1], "keep") == 0 ? keep : strcmp(argv[1], "spread") == 0 ? spread : pairs;
    count = atol(argv[2]);
    int threads = argc > 3 ? atoi(argv[3]) : 1;
    static void *volatile untouched;
    for (long left = argc > 4 ? atol(argv[4]) << 20 : 0; left > 0; left -= LARGE)
        untouched = malloc(LARGE);
    USE(untouched);
    clockid_t clock = threads > 1 ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&barrier, NULL, threads);
    long long start = clock_us(clock);
    for (int i = 1; i < threads; i++)
        REQUIRE(pthread_create(&(pthread_t){ 0 }, &small, run, NULL) == 0);
    run(NULL);
    printf("%f\n", 1000.0 * (double)(clock_us(clock) - start) / (double)count / threads);
    return 0;
}
