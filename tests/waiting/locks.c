/* locks.c: takes locks of every kind in the way that its argument names. */
#include "tests/waiting/timed.h"

#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

enum { HOLD_MS = 100, CROWD = 4, TURNS = 200000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held;
static long counter;

static void make_mutex(int type, int robustness, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    REQUIRE(pthread_mutex_init(&mutex, &attributes) == 0);
}

#define HOLDER(name, take, release)               \
    DISTINCT static void *name(void *unused)      \
    {                                             \
        REQUIRE((take) == 0 && !sem_post(&held)); \
        sleep_ms(HOLD_MS);                        \
        REQUIRE((release) == 0);                  \
        return unused;                            \
    }

HOLDER(hold_mutex, pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex))
HOLDER(die_holding, pthread_mutex_lock(&mutex), 0)
HOLDER(hold_reading, pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock))
HOLDER(hold_writing, pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock))

#define WAITER(name, ms, condition)                     \
    DISTINCT static void name(clockid_t clock)          \
    {                                                   \
        struct timespec deadline = after_ms(clock, ms); \
        USE(&deadline);                                 \
        REQUIRE(condition);                             \
    }

WAITER(wait_plain, 0, !pthread_mutex_lock(&mutex) && !pthread_mutex_unlock(&mutex))
WAITER(wait_recursive, 0,
       !pthread_mutex_lock(&mutex) && !pthread_mutex_lock(&mutex) && !pthread_mutex_unlock(&mutex) &&
           !pthread_mutex_unlock(&mutex))
WAITER(wait_inheriting, 0, !pthread_mutex_lock(&mutex) && !pthread_mutex_unlock(&mutex))
WAITER(wait_timed, 60000, !pthread_mutex_clocklock(&mutex, clock, &deadline) && !pthread_mutex_unlock(&mutex))
WAITER(wait_in_vain, HOLD_MS, pthread_mutex_timedlock(&other, &deadline) == ETIMEDOUT)
WAITER(wait_robust, 0, pthread_mutex_lock(&mutex) == EOWNERDEAD && !pthread_mutex_unlock(&mutex))
WAITER(wait_to_read, 0, !pthread_rwlock_rdlock(&rwlock) && !pthread_rwlock_unlock(&rwlock))
WAITER(wait_to_write, 60000,
       !pthread_rwlock_timedwrlock(&rwlock, &deadline) && !pthread_rwlock_unlock(&rwlock))

#define CONTEND(holder, waiter)                        \
    do {                                               \
        pthread_t thread = thread_start(holder, NULL); \
        REQUIRE(sem_wait(&held) == 0);                 \
        TIMED(waiter, CLOCK_REALTIME);                 \
        REQUIRE(pthread_join(thread, NULL) == 0);      \
    } while (0)

/* None of these is a wait. */
DISTINCT static void keep_meaning(void)
{
    struct timespec wrong = { 0, -1 }, soon = after_ms(CLOCK_REALTIME, 20);
    make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    REQUIRE(pthread_mutex_unlock(&mutex) == EPERM);
    REQUIRE(pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &soon) == EINVAL);
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
    REQUIRE(pthread_mutex_lock(&mutex) == EDEADLK);
    REQUIRE(pthread_cond_timedwait(&(pthread_cond_t)PTHREAD_COND_INITIALIZER, &mutex, &soon) == ETIMEDOUT);
    REQUIRE(pthread_mutex_unlock(&mutex) == 0);
    REQUIRE(pthread_rwlock_timedrdlock(&rwlock, &wrong) == EINVAL);
    REQUIRE(pthread_rwlock_wrlock(&rwlock) == 0);
    REQUIRE(pthread_rwlock_rdlock(&rwlock) == EDEADLK && pthread_rwlock_unlock(&rwlock) == 0);
}

static void try_kinds(void)
{
    CONTEND(hold_mutex, wait_plain);
    CONTEND(hold_mutex, wait_timed);
    CONTEND(hold_writing, wait_to_read);
    CONTEND(hold_reading, wait_to_write);
    pthread_mutex_lock(&other);
    TIMED(wait_in_vain, CLOCK_REALTIME);
    make_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    CONTEND(hold_mutex, wait_recursive);
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
    CONTEND(hold_mutex, wait_inheriting);
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    CONTEND(die_holding, wait_robust);
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
    keep_meaning();
}

DISTINCT static void *count(void *unused)
{
    for (int turn = 0; turn < TURNS; turn++) {
        pthread_mutex_lock(&mutex);
        if (++counter % TURNS == 1)
            sleep_ms(20);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

DISTINCT static void *hang(void *unused)
{
    USE(sem_post(&held) + pthread_mutex_lock(&mutex));
    return unused;
}

static sigjmp_buf way_out;

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

DISTINCT static void *wait_until_jump(void *unused)
{
    if (!sigsetjmp(way_out, 1))
        hang(unused);
    sleep_ms(4L * HOLD_MS);
    return unused;
}

DISTINCT static void *wait_until_cancelled(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    USE(hang(unused));
    return unused;
}

static void abandon_waits(void)
{
    signal(SIGUSR1, jump_out);
    pthread_mutex_lock(&mutex);
    pthread_t jumper = thread_start(wait_until_jump, NULL), victim = thread_start(wait_until_cancelled, NULL);
    REQUIRE(sem_wait(&held) == 0 && sem_wait(&held) == 0);
    sleep_ms(HOLD_MS);
    REQUIRE(pthread_kill(jumper, SIGUSR1) == 0 && pthread_cancel(victim) == 0);
    pthread_join(jumper, NULL);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && sem_init(&held, 0, 0) == 0);
    if (strcmp(argv[1], "kinds") == 0) {
        try_kinds();
    } else if (strcmp(argv[1], "abandoned") == 0) {
        abandon_waits();
    } else if (strcmp(argv[1], "crowd") == 0) {
        pthread_t threads[CROWD];
        for (int i = 0; i < CROWD; i++)
            threads[i] = thread_start(count, NULL);
        for (int i = 0; i < CROWD; i++)
            pthread_join(threads[i], NULL);
        REQUIRE(counter == (long)CROWD * TURNS);
    } else {
        pthread_mutex_lock(&mutex);
        thread_start(hang, NULL);
        sem_wait(&held);
        sleep_ms(3L * HOLD_MS);
        raise(SIGKILL);
    }
    return 0;
}
