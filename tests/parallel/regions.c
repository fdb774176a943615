/* Usage: regions KIND... Runs OpenMP regions on two threads. Prints the wall time and the waiting of each
 * kind, in microseconds. Tests find a line by the comment at its end. */
#include "tests/parallel/openmp.h"

#include <string.h>

enum { THREADS = 2, ROUNDS = 6 };

static long long busy_us[THREADS][8]; /* A cache line each. */

static long long now_us(void)
{
    return clock_us(CLOCK_MONOTONIC);
}

DISTINCT static void work(long long us)
{
    long long start_us = now_us();
    SPIN_US(us);
    busy_us[omp_get_thread_num()][0] += now_us() - start_us;
}

DISTINCT static void even(int count)
{
#pragma omp parallel for schedule(static) /* even */
    for (int i = 0; i < count; i++)
        work(500);
}

DISTINCT static void sloping(int count)
{
#pragma omp parallel for schedule(static) /* sloping */
    for (int i = 0; i < count; i++)
        work(10LL * i * i);
}

/* The threads do the same in all, but not between barriers. */
DISTINCT static void seesaw(int count)
{
#pragma omp parallel /* seesaw */
    for (int i = 0; i < count; i++) {
        work(i % THREADS == omp_get_thread_num() ? 3000 : 100);
#pragma omp barrier /* meeting */
        USE(i);
    }
}

/* It shares nothing, so both it and its body can end in a jump. */
__attribute__((noinline)) static void jumping(int count)
{
    (void)count;
#pragma omp parallel /* jumping */
    work(20000);
}

DISTINCT static void tasks(int count)
{
#pragma omp parallel /* tasks */
#pragma omp single
    for (int i = 0; i < 2 * count; i++) {
#pragma omp task /* task */
        {
            work(2000);
            USE(i);
        }
    }
}

DISTINCT static void brief(int count)
{
    for (long long end_us = now_us() + 4000LL * count; now_us() < end_us;) {
#pragma omp parallel /* brief */
        {
            long long start_us = now_us(), until_us = start_us + 40LL * omp_get_thread_num();
            while (now_us() < until_us)
                continue;
            busy_us[omp_get_thread_num()][0] += now_us() - start_us;
        }
    }
}

DISTINCT static void inner(void)
{
#pragma omp parallel num_threads(2) /* inner */
    work(10000);
    USE(0);
}

DISTINCT static void nested(int count)
{
    (void)count;
    omp_set_max_active_levels(2);
#pragma omp parallel /* nested */
    {
        inner();
        USE(0);
    }
}

DISTINCT static void take(size_t bytes)
{
    void *block = malloc(bytes);
    USE(block);
    free(block);
}

DISTINCT static void allocating(int count)
{
    take(1);
#pragma omp parallel for schedule(static) /* allocating */
    for (int i = 0; i < count; i++)
        take(1000);
    take(1);
    USE(0);
}

DISTINCT static void sleeping(int count)
{
#pragma omp parallel /* sleeping */
    USE(usleep(1000 * count));
}

static void print_measures(const char *name, long long start_us)
{
    long long wall_us = now_us() - start_us;
    printf("%s %lld %lld\n", name, wall_us, THREADS * wall_us - busy_us[0][0] - busy_us[1][0]);
    memset(busy_us, 0, sizeof busy_us);
}

#define RUN(function)                                \
    if (strcmp(*kind, #function) == 0) {             \
        long long start_us = now_us();               \
        for (int round = 0; round < ROUNDS; round++) \
            function(20);                            \
        print_measures(*kind, start_us);             \
    }

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (char **kind = argv + 1; *kind; kind++) {
        RUN(even)
        RUN(sloping)
        RUN(seesaw)
        RUN(jumping)
        RUN(tasks)
        RUN(brief)
        RUN(nested)
        RUN(allocating)
        RUN(sleeping)
    }
    return 0;
}
