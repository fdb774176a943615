/* timer_cases.c CASE: timers used in awkward ways. A timer that should have stopped is followed by a long
 * sleep.
 */
#include "tests/inside/cases.h"

#include <ringprof.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>

enum { SHORT_US = 20000, LONG_US = 300000 };

static void messages(void)
{
    errno = EDOM;
    struct ringprof_timer *timer = ringprof_timer_create("x");
    REQUIRE(timer && ringprof_timer_get("x") == timer && !*ringprof_error());
    REQUIRE(!ringprof_timer_create("x") && errno == EDOM);
    puts(ringprof_error());
    REQUIRE(!ringprof_timer_get("y"));
    puts(ringprof_error());
}

static void stray_stop(void)
{
    RINGPROF_SCOPE("outer");
    ringprof_timer_stop(ringprof_timer_create("idle"));
    ringprof_timer_start(NULL);
    ringprof_timer_stop(NULL);
    puts(ringprof_error());
    usleep(SHORT_US);
}

static void descend(int depth, int kinds)
{
    RINGPROF_SCOPE(depth % kinds ? "b" : "a");
    if (depth < 10000)
        descend(depth + 1, kinds);
    else
        usleep(SHORT_US);
}

static void recursion(void)
{
    descend(0, 1);
}

static void mutual_recursion(void)
{
    descend(0, 2);
}

static void made_names(void)
{
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < 3000; i++) {
            char name[32];
            snprintf(name, sizeof name, "pass %d", i);
            RINGPROF_SCOPE(name);
        }
    RINGPROF_SCOPE("\"quoted\" \\ caf\xc3\xa9 \x1b[31m");
}

static void *leave_running(void *name)
{
    ringprof_timer_start(ringprof_timer_create(name));
    usleep(SHORT_US);
    return NULL;
}

static void thread_ends(void)
{
    pthread_join(thread_start(leave_running, "left"), NULL);
    usleep(LONG_US);
}

static void exits(void)
{
    leave_running("left");
    exit(0);
}

static void killed(void)
{
    leave_running("left");
    raise(SIGKILL);
}

static jmp_buf target;

DISTINCT static void jump_out(void)
{
    RINGPROF_SCOPE("left");
    usleep(SHORT_US);
    longjmp(target, 1);
}

static void jumps(void)
{
    RINGPROF_SCOPE("outer");
    if (!setjmp(target))
        jump_out();
    usleep(LONG_US);
}

static void outer_stops(void)
{
    struct ringprof_timer *outer = ringprof_timer_create("outer");
    ringprof_timer_start(outer);
    leave_running("left");
    ringprof_timer_stop(outer);
    usleep(LONG_US);
}

static void forks(void)
{
    RINGPROF_SCOPE("outer");
    pid_t child = fork();
    if (!child) {
        RINGPROF_SCOPE("child");
        usleep(SHORT_US);
    } else {
        waitpid(child, NULL, 0);
    }
}

static void big_phase(void)
{
    enum { BYTES = 32 << 20 };
    char *block;
    {
        RINGPROF_SCOPE("small");
        usleep(SHORT_US);
    }
    {
        RINGPROF_SCOPE("big");
        REQUIRE(block = malloc(BYTES));
        USE(memset(block, 1, BYTES));
        usleep(SHORT_US);
    }
    free(block);
}

/* Far shorter than the time between two samples. */
#define SHORT_WORK(name)                \
    DISTINCT static void name(void)     \
    {                                   \
        for (int i = 0; i < 20000; i++) \
            USE(i);                     \
    }

SHORT_WORK(in_tick)
SHORT_WORK(in_tock)

static void alternates(void)
{
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < LONG_US)
        for (int i = 0; i < 1000; i++) {
            {
                RINGPROF_SCOPE("tick");
                in_tick();
            }
            RINGPROF_SCOPE("tock");
            in_tock();
        }
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        CASE(messages),   CASE(stray_stop),
        CASE(recursion),  CASE(mutual_recursion),
        CASE(made_names), CASE(thread_ends),
        CASE(exits),      CASE(killed),
        CASE(jumps),      CASE(outer_stops),
        CASE(forks),      CASE(big_phase),
        CASE(alternates), { 0 },
    };
    return run_case(cases, argv[argc - 1]);
}
