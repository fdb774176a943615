/* phases.c THREADS: nested phases of known length. Prints what its own clock says of each, by thread, from
 * just inside the timer and from just outside it. On a busy machine the two may differ. */
#include "tests/subject.h"

#include <ringprof.h>

#define CLOCKED(us, statement)                        \
    do {                                              \
        long long start_ = clock_us(CLOCK_MONOTONIC); \
        statement;                                    \
        (us) = clock_us(CLOCK_MONOTONIC) - start_;    \
    } while (0)

struct lap {
    long long inside_us, outside_us;
};

static void report(const char *name, struct lap lap)
{
    char line[64];
    REQUIRE(write(STDOUT_FILENO, line,
                  snprintf(line, sizeof line, "%s %lld %lld\n", name, lap.inside_us, lap.outside_us)) > 0);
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

static void lex(struct lap *lap)
{
    RINGPROF_SCOPE("lex");
    CLOCKED(lap->inside_us, in_lex(80));
}

static void parse_and_lex(struct lap *lex_lap)
{
    in_parse(120);
    CLOCKED(lex_lap->outside_us, lex(lex_lap));
}

static void parse(struct lap *lap, struct lap *lex_lap)
{
    RINGPROF_SCOPE("parse");
    CLOCKED(lap->inside_us, parse_and_lex(lex_lap));
}

static void emit(struct lap *lap)
{
    ringprof_timer_start(ringprof_timer_get("emit"));
    CLOCKED(lap->inside_us, in_emit(160));
    ringprof_timer_stop(ringprof_timer_get("emit"));
}

DISTINCT static void *compile(void *unused)
{
    struct lap parse_lap, lex_lap, emit_lap;
    CLOCKED(parse_lap.outside_us, parse(&parse_lap, &lex_lap));
    CLOCKED(emit_lap.outside_us, emit(&emit_lap));
    report("parse", parse_lap);
    report("lex", lex_lap);
    report("emit", emit_lap);
    return unused;
}

static void run_threads(int count)
{
    pthread_t threads[4];
    for (int i = 0; i < count; i++)
        threads[i] = thread_start(compile, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void workers(struct lap *lap, int count)
{
    RINGPROF_SCOPE("workers");
    CLOCKED(lap->inside_us, run_threads(count));
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? atoi(argv[1]) : 1;
    REQUIRE(ringprof_timer_create("emit") && count <= 4);
    if (count == 1) {
        compile(NULL);
    } else {
        struct lap lap;
        CLOCKED(lap.outside_us, workers(&lap, count));
        report("workers", lap);
    }
    outside(40);
    return 0;
}
