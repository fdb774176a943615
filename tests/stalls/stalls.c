/* stalls.c SCENE [SECONDS]: rare events in a run that is otherwise steady. SECONDS more pass before them. */
#include "tests/stalls/span.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

static long lead_ms;
static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_over, has_journal;

/* ---- A lock that is often held briefly, and three times for long. */

DISTINCT static void slow_flush(void)
{
    pthread_mutex_lock(&journal);
    for (sleep_ms(2); journal.__data.__lock < 2;)
        sleep_ms(1);
    sleep_ms(80);
    pthread_mutex_unlock(&journal);
    USE(0);
}

DISTINCT static void quick_flush(void)
{
    pthread_mutex_lock(&journal);
    usleep(200);
    pthread_mutex_unlock(&journal);
    usleep(1000);
}

static void *flush(void *unused)
{
    pthread_setname_np(pthread_self(), "flusher");
    for (int i = 0; i < 3; i++) {
        for (long long end = clock_us(CLOCK_MONOTONIC) + 1000 * (400 + (i ? 0 : lead_ms));
             clock_us(CLOCK_MONOTONIC) < end;)
            quick_flush();
        slow_flush();
    }
    is_over = true;
    return unused;
}

DISTINCT static void request(void)
{
    pthread_mutex_lock(&journal);
    pthread_mutex_unlock(&journal);
    USE(0);
}

static void serve(void)
{
    pthread_t flusher = thread_start(flush, NULL);
    while (!is_over) {
        long long start = clock_us(CLOCK_REALTIME);
        request();
        long long end = clock_us(CLOCK_REALTIME);
        if (end - start >= 80000)
            printf("stall %lld %lld\n", start, end);
        usleep(500);
    }
    pthread_join(flusher, NULL);
}

/* ---- The same among many threads that wait all the time. */

DISTINCT static void nap(long ms)
{
    sleep_ms(ms);
    USE(0);
}

DISTINCT static void other_nap(long ms)
{
    sleep_ms(ms);
    USE(1);
}

static void *fidget(void *unused)
{
    for (unsigned seed = (unsigned)gettid(); !is_over;) {
        nap(2 + rand_r(&seed) % 4);
        other_nap(2 + rand_r(&seed) % 4);
    }
    return unused;
}

static void serve_in_a_crowd(void)
{
    enum { CROWD = 60 };
    pthread_t threads[CROWD];
    for (int i = 0; i < CROWD; i++)
        pthread_setname_np(threads[i] = thread_start(fidget, NULL), "fidget");
    serve();
    for (int i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
}

/* ---- CPU time in a known order, with a burst and a pause. */

#define WORK(name)                     \
    DISTINCT static void name(long ms) \
    {                                  \
        SPIN_MS(ms);                   \
    }

WORK(steady)
WORK(burst)
WORK(aftermath)

static void work_in_phases(void)
{
    steady(1200 + lead_ms);
    SPAN("burst", burst(20));
    steady(100);
    SPAN("pause", nap(60));
    aftermath(100);
}

/* ---- More threads than CPUs. */

static void *compete(void *unused)
{
    long long start = clock_us(CLOCK_MONOTONIC);
    steady(150);
    printf("%d %lld %lld\n", gettid(), clock_us(CLOCK_THREAD_CPUTIME_ID), clock_us(CLOCK_MONOTONIC) - start);
    return unused;
}

static void crowd_one_cpu(void)
{
    enum { CROWD = 8 };
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t threads[CROWD];
    for (int i = 0; i < CROWD; i++)
        threads[i] = thread_start(compete, NULL);
    for (int i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
}

/* ---- A cycle of three, through a mutex, a rwlock and a join. */

static pthread_rwlock_t catalogue = PTHREAD_RWLOCK_INITIALIZER;

static void *want_catalogue(void *unused)
{
    pthread_setname_np(pthread_self(), "first");
    pthread_mutex_lock(&journal);
    has_journal = true;
    pthread_rwlock_wrlock(&catalogue);
    return unused;
}

static void *want_journal(void *unused)
{
    pthread_setname_np(pthread_self(), "second");
    while (!has_journal)
        sleep_ms(1);
    request();
    return unused;
}

static void *end_it(void *unused)
{
    while (journal.__data.__lock < 2)
        sleep_ms(1);
    sleep_ms(600);
    kill(getpid(), SIGKILL);
    return unused;
}

static void deadlock(void)
{
    pthread_rwlock_wrlock(&catalogue);
    thread_start(want_catalogue, NULL);
    thread_start(end_it, NULL);
    pthread_join(thread_start(want_journal, NULL), NULL);
}

/* The same waits, but the last of the chain only sleeps. */
static void chain(void)
{
    pthread_rwlock_wrlock(&catalogue);
    thread_start(want_catalogue, NULL);
    thread_start(want_journal, NULL);
    end_it(NULL);
}

int main(int argc, char **argv)
{
    lead_ms = argc > 2 ? 1000 * atol(argv[2]) : 0;
    return play_scene((const struct scene[]){ { "serve", serve },
                                              { "crowded", serve_in_a_crowd },
                                              { "phases", work_in_phases },
                                              { "one_cpu", crowd_one_cpu },
                                              { "deadlock", deadlock },
                                              { "chain", chain },
                                              { 0 } },
                      argv[1]);
}
