/* timers.c scope|calls|none COUNT, or profiles MODE COUNT: prints the nanoseconds that each turn of a loop
 * takes.
 */
#include "preload/ringprof.h"
#include "tests/subject.h"

#include <string.h>

DISTINCT static void none(long count)
{
    for (long i = 0; i < count; i++)
        USE(i);
}

DISTINCT static void scope(long count)
{
    for (long i = 0; i < count; i++) {
        RINGPROF_SCOPE("scope");
        USE(i);
    }
}

/* Several timers in turn under another, so that nothing is gained by remembering the last one. */
DISTINCT static void calls(long count)
{
    RINGPROF_SCOPE("outer");
    struct ringprof_timer *timers[] = { ringprof_timer_create("a"), ringprof_timer_create("b"),
                                        ringprof_timer_create("c"), ringprof_timer_create("d") };
    for (long i = 0; i < count; i++) {
        ringprof_timer_start(timers[i % 4]);
        USE(i);
        ringprof_timer_stop(timers[i % 4]);
    }
}

static void allocate(void *unused)
{
    void *block = malloc(1);
    USE(block);
    free(block);
    USE(unused);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    long count = atol(argv[argc - 1]);
    long long start_us = clock_us(CLOCK_MONOTONIC);
    if (strcmp(argv[1], "profiles") == 0)
        for (long i = 0; i < count; i++)
            REQUIRE(ringprof_profile(argv[2], allocate, NULL) == 0);
    else
        (strcmp(argv[1], "scope") == 0 ? scope : strcmp(argv[1], "calls") == 0 ? calls : none)(count);
    printf("%f\n", 1000.0 * (double)(clock_us(CLOCK_MONOTONIC) - start_us) / (double)count);
    return 0;
}
