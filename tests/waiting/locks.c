/* locks.c: takes locks of every kind in the way that its argument names. */
#include "tests/waiting/timed.h"

#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

enum { HOLD_MS = 100, CROWD = 4, TURNS = 200000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held;

/* A semaphore is a lock too, so the tests leave out this function's waits. */
DISTINCT static int await_holder(void)
{
    int result = sem_wait(&held);
    USE(result);
    return result;
}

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
        REQUIRE(await_holder() == 0);                  \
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
    REQUIRE(await_holder() == 0 && await_holder() == 0);
    sleep_ms(HOLD_MS);
    REQUIRE(pthread_kill(jumper, SIGUSR1) == 0 && pthread_cancel(victim) == 0);
    pthread_join(jumper, NULL);
}

DISTINCT static void *reenter(void *unused)
{
    static const int types[] = { PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK };
    for (int kind = 0; kind < 8; kind++) {
        make_mutex(types[kind & 1], kind & 2 ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED,
                   kind & 4 ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
        struct timespec deadline = after_ms(CLOCK_REALTIME, 60000);
        REQUIRE(pthread_mutex_lock(&mutex) == 0);
        for (int turn = 0; turn < TURNS / 10; turn++) {
            int failure = turn % 2 ? pthread_mutex_lock(&mutex) : pthread_mutex_timedlock(&mutex, &deadline);
            REQUIRE(kind & 1 ? failure == EDEADLK : !failure && !pthread_mutex_unlock(&mutex));
        }
        REQUIRE(pthread_mutex_unlock(&mutex) == 0);
    }
    REQUIRE(!pthread_rwlock_rdlock(&rwlock) && !pthread_rwlock_rdlock(&rwlock));
    REQUIRE(!pthread_rwlock_unlock(&rwlock) && !pthread_rwlock_unlock(&rwlock));
    return unused;
}

static void never_wait(void)
{
    reenter(NULL);
    pthread_join(thread_start(reenter, NULL), NULL);
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    pthread_join(thread_start(die_holding, NULL), NULL);
    REQUIRE(pthread_mutex_lock(&mutex) == EOWNERDEAD);
}

static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static bool is_ready;
static long long deadline_us;

/* On a crowded machine, a thread that was woken may get no CPU for the whole hold, and so never wait. */
static void hold_until_contended(int ms)
{
    for (sleep_ms(ms); __atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) < 2;)
        sleep_ms(1);
}

/* Each holder can have the mutex only once its sleepers are in their wait. */
#define WAKER(name, idle_ms, wake, hold_ms)                            \
    DISTINCT static void *name(void *unused)                           \
    {                                                                  \
        sleep_ms(idle_ms);                                             \
        REQUIRE(pthread_mutex_lock(&mutex) == 0);                      \
        is_ready = true;                                               \
        long long start = clock_us(CLOCK_MONOTONIC);                   \
        wake;                                                          \
        hold_until_contended(hold_ms);                                 \
        printf("%s %lld\n", #name, clock_us(CLOCK_MONOTONIC) - start); \
        REQUIRE(pthread_mutex_unlock(&mutex) == 0);                    \
        return unused;                                                 \
    }

WAKER(signal_late, 2 * HOLD_MS, pthread_cond_signal(&condition), HOLD_MS)
WAKER(signal_at_once, 0, pthread_cond_signal(&condition), HOLD_MS)
WAKER(signal_often, HOLD_MS, for (int i = 0; i < 100; i++)(pthread_cond_signal(&condition), sleep_ms(1)), 0)
WAKER(broadcast_late, HOLD_MS, pthread_cond_broadcast(&condition), HOLD_MS)
WAKER(outlast_deadline, 0, start = deadline_us, 4 * HOLD_MS)

#define SLEEPER(name, ms, call)                                  \
    DISTINCT static void name(clockid_t clock)                   \
    {                                                            \
        struct timespec deadline = after_ms(clock, ms);          \
        deadline_us = clock_us(CLOCK_MONOTONIC) + 1000LL * (ms); \
        USE(&deadline);                                          \
        for (is_ready = false; !is_ready;)                       \
            USE(call);                                           \
    }

SLEEPER(retake, 0, pthread_cond_wait(&condition, &mutex))
SLEEPER(retake_timed, 60000, pthread_cond_timedwait(&condition, &mutex, &deadline))
SLEEPER(retake_clocked, 60000, pthread_cond_clockwait(&condition, &mutex, clock, &deadline))
SLEEPER(retake_too_late, 2 * HOLD_MS, pthread_cond_timedwait(&condition, &mutex, &deadline))

static void sleep_against(void *(*waker)(void *), void (*sleeper)(clockid_t), clockid_t clock)
{
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
    pthread_t thread = thread_start(waker, NULL);
    sleeper(clock);
    REQUIRE(pthread_mutex_unlock(&mutex) == 0 && pthread_join(thread, NULL) == 0);
}

DISTINCT static void *signal_after_release(void *unused)
{
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
    is_ready = true;
    REQUIRE(pthread_mutex_unlock(&mutex) == 0);
    sleep_ms(HOLD_MS);
    pthread_cond_signal(&condition);
    return unused;
}

SLEEPER(only_sleep, 0, pthread_cond_wait(&condition, &mutex))

DISTINCT static void *hold_then_sleep(void *unused)
{
    REQUIRE(!pthread_mutex_lock(&mutex) && !sem_post(&held));
    sleep_ms(HOLD_MS);
    struct timespec deadline = after_ms(CLOCK_REALTIME, HOLD_MS);
    REQUIRE(pthread_cond_timedwait(&condition, &mutex, &deadline) == ETIMEDOUT &&
            !pthread_mutex_unlock(&mutex));
    return unused;
}

static void release_after_cancellation(void *unused)
{
    REQUIRE(!unused && pthread_mutex_unlock(&mutex) == 0);
}

static void *sleep_until_cancelled(void *unused)
{
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
    pthread_cleanup_push(release_after_cancellation, NULL);
    for (sem_post(&held);;)
        pthread_cond_wait(&condition, &mutex);
    pthread_cleanup_pop(false);
    return unused;
}

static void try_conditions(void)
{
    make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    REQUIRE(pthread_cond_wait(&condition, &mutex) == EPERM);
    void *result;
    pthread_t victim = thread_start(sleep_until_cancelled, NULL);
    REQUIRE(!await_holder() && !pthread_cancel(victim) && !pthread_join(victim, &result) &&
            result == PTHREAD_CANCELED);

    sleep_against(signal_late, retake, CLOCK_REALTIME);
    sleep_against(signal_at_once, retake, CLOCK_REALTIME);
    sleep_against(signal_often, retake_timed, CLOCK_REALTIME);
    sleep_against(broadcast_late, retake_clocked, CLOCK_MONOTONIC);
    sleep_against(outlast_deadline, retake_too_late, CLOCK_REALTIME);
    sleep_against(signal_after_release, only_sleep, CLOCK_REALTIME);
    CONTEND(hold_then_sleep, wait_plain);
}

static void *sleep_in_pool(void *unused)
{
    REQUIRE(!pthread_mutex_lock(&mutex) && !sem_post(&held));
    while (!is_ready)
        pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
    SPIN_MS(10);
    return unused;
}

/* On one CPU, the woken threads wait long for that and hardly for the mutex. */
static void wake_pool(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t threads[4 * CROWD];
    for (int i = 0; i < 4 * CROWD; i++) {
        threads[i] = thread_start(sleep_in_pool, NULL);
        await_holder();
        sleep_ms(2);
    }
    signal_after_release(NULL);
    pthread_cond_broadcast(&condition);
    for (int i = 0; i < 4 * CROWD; i++)
        pthread_join(threads[i], NULL);
}

/* Not DISTINCT, under which clang makes no tail calls. */
#define JUMPER(name, take, release, lock)            \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        REQUIRE(take(lock) == 0);                    \
        pthread_mutex_lock(&other);                  \
        sem_post(&held);                             \
        pthread_mutex_unlock(&other);                \
        sleep_ms(HOLD_MS);                           \
        release(lock);                               \
    }

JUMPER(jump_to_unlock, pthread_mutex_lock, pthread_mutex_unlock, &mutex)
JUMPER(try_and_jump, pthread_mutex_trylock, pthread_mutex_unlock, &mutex)
JUMPER(write_and_jump, pthread_rwlock_wrlock, pthread_rwlock_unlock, &rwlock)

static void *call_directly(void *unused)
{
    jump_to_unlock();
    USE(0);
    return unused;
}

static void *call_by_pointer(void *function)
{
    ((void (*)(void))function)();
    USE(0);
    return NULL;
}

DISTINCT static void take_for_caller(void)
{
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
}

HOLDER(take_through_helper, (take_for_caller(), 0), pthread_mutex_unlock(&mutex))

static void *queue_up(void *waiter)
{
    ((void (*)(clockid_t))waiter)(CLOCK_REALTIME);
    return NULL;
}

static void queue_behind(void *(*holder)(void *), void *argument, void (*waiter)(clockid_t))
{
    pthread_t threads[1 + CROWD] = { thread_start(holder, argument) };
    await_holder();
    for (int i = 1; i <= CROWD; i++)
        threads[i] = thread_start(queue_up, (void *)waiter);
    for (int i = 0; i <= CROWD; i++)
        pthread_join(threads[i], NULL);
}

static void try_holders(void)
{
    queue_behind(call_directly, NULL, wait_plain);
    queue_behind(call_by_pointer, (void *)try_and_jump, wait_plain);
    queue_behind(call_by_pointer, (void *)write_and_jump, wait_to_write);
    queue_behind(take_through_helper, NULL, wait_plain);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && sem_init(&held, 0, 0) == 0);
    if (strcmp(argv[1], "kinds") == 0) {
        try_kinds();
    } else if (strcmp(argv[1], "never") == 0) {
        never_wait();
    } else if (strcmp(argv[1], "conditions") == 0) {
        try_conditions();
    } else if (strcmp(argv[1], "pool") == 0) {
        wake_pool();
    } else if (strcmp(argv[1], "holders") == 0) {
        try_holders();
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
        await_holder();
        sleep_ms(3L * HOLD_MS);
        raise(SIGKILL);
    }
    return 0;
}
