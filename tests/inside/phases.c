/* phases.c THREADS: nested phases of known length. Prints what its own clock says of each, by thread. */
#include "tests/subject.h"

#include <ringprof.h>

static void report(const char *name, long long start_us)
{
    dprintf(STDOUT_FILENO, "%s %lld\n", name, clock_us(CLOCK_MONOTONIC) - start_us);
}

/* Mostly asleep, so that four threads need no more than two cores. */
#define WORK(name, bytes)             \
    DISTINCT static void name(int ms) \
    {                                 \
        void *block = malloc(bytes);  \
        USE(block);                   \
        SPIN_MS(ms / 4);              \
        usleep(ms * 750);             \
        free(block);                  \
    }

WORK(in_parse, 1000)
WORK(in_lex, 200)
WORK(in_emit, 30)
WORK(outside, 4)

static void *compile(void *unused)
{
    long long start_us = clock_us(CLOCK_MONOTONIC), lex_us, parse_us, emit_us;
    {
        RINGPROF_SCOPE("parse");
        in_parse(120);
        long long lex_start_us = clock_us(CLOCK_MONOTONIC);
        {
            RINGPROF_SCOPE("lex");
            in_lex(80);
        }
        lex_us = clock_us(CLOCK_MONOTONIC) - lex_start_us;
    }
    parse_us = clock_us(CLOCK_MONOTONIC) - start_us;
    ringprof_timer_start(ringprof_timer_get("emit"));
    in_emit(160);
    ringprof_timer_stop(ringprof_timer_get("emit"));
    emit_us = clock_us(CLOCK_MONOTONIC) - start_us - parse_us;
    dprintf(STDOUT_FILENO, "parse %lld\nlex %lld\nemit %lld\n", parse_us, lex_us, emit_us);
    return unused;
}

int main(int argc, char **argv)
{
    long long start_us = clock_us(CLOCK_MONOTONIC);
    int count = argc > 1 ? atoi(argv[1]) : 1;
    REQUIRE(ringprof_timer_create("emit") && count <= 4);
    if (count == 1) {
        compile(NULL);
    } else {
        {
            RINGPROF_SCOPE("workers");
            pthread_t threads[4];
            for (int i = 0; i < count; i++)
                threads[i] = thread_start(compile, NULL);
            for (int i = 0; i < count; i++)
                pthread_join(threads[i], NULL);
        }
        report("workers", start_us);
    }
    outside(40);
    report("total", start_us);
    return 0;
}
