/* locks.c: times the waits for mutexes and rwlocks. A lock that is free costs one try and nothing else.
 *
 * A waiter sends its stack before it blocks, so the work is done outside the lock, and a wait that never ends
 * is seen too. A thread that releases a lock with waiters sends its own stack under a ticket, and leaves the
 * ticket where the waiter finds it. The wait to take a mutex back after a condition is known only afterwards.
 */
#include "preload/hooks/locks.h"

#include "preload/hooks/conditions.h"
#include "preload/hooks/holders.h"
#include "preload/hooks/stack_event.h"
#include "preload/hooks/wakes.h"
#include "preload/next.h"
#include "preload/ring/emit.h"
#include "preload/runtimes/runtimes.h"
#include "preload/session/session.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    QUEUE_BITS = 10,
    /* glibc's bits in a mutex's kind. */
    MUTEX_TYPE = 3,
    MUTEX_ROBUST = 16,
    MUTEX_INHERITING = 32,
    MUTEX_PROTECTING = 64,
    MUTEX_STATE = 3,     /* In the futex of a mutex that neither is robust nor inherits. */
    MUTEX_CONTENDED = 2, /* That state, when the release will wake a thread. */
};

#define WAKING_NS (MILLISECOND / 2) /* Longer than a woken thread takes to reach its mutex. */

/* Shared by the locks whose addresses have the same hash. */
static struct queue {
    _Atomic uint64_t release; /* The low half of the lock's address, above the ticket. */
    _Atomic uint32_t waiters;
    _Atomic uint32_t sleepers; /* In a wait for a condition, which ends with taking the lock. */
    _Atomic int64_t released_ns;
    const void *_Atomic global_lock; /* The condition of one, once a thread has waited for that. */
    _Atomic int64_t taken_ns; /* After the last wait of either kind. No later holder has had it for longer. */
} queues[1 << QUEUE_BITS];

static _Atomic uint32_t tickets;

ALWAYS_INLINE struct queue *queue_of(const void *lock)
{
    return &queues[lock_hash(lock) >> (64 - QUEUE_BITS)];
}

ALWAYS_INLINE bool locks_are_watched(void)
{
    return unlikely(process_records(MODE_LOCKS)) && local.inside != INSIDE_US;
}

/* An allocator's own locks count, but that is no moment to take on a new thread. */
static struct thread *sending_thread(void)
{
    return local.inside ? local.thread : session_thread();
}

static bool send_wait(const void *lock, int64_t since_ns, uint64_t last_frame, struct unwind_caller caller)
{
    struct thread *thread = sending_thread();
    if (!thread)
        return false;
    uint8_t before = inside_enter(INSIDE_US);
    bool is_sent = emit_stack_event(thread, event_head(EVENT_LOCK_WAIT, 0, 0),
                                    (uint64_t[]){ since_ns, (uintptr_t)lock, last_frame }, 3, caller);
    inside_leave(before);
    return is_sent;
}

static void send_waited(int64_t end_ns, uint32_t ticket)
{
    uint8_t before = inside_enter(INSIDE_US);
    emit_event(local.thread, EVENT_LOCK_WAITED, ticket, &end_ns, sizeof end_ns);
    inside_leave(before);
}

/* Of the lock's last release, or 0 if there has been none since the queue showed `earlier_release`. */
static uint32_t ticket_since(const void *lock, uint64_t earlier_release)
{
    uint64_t release = atomic_load(&queue_of(lock)->release);
    return release != earlier_release && release >> 32 == (uint32_t)(uintptr_t)lock ? (uint32_t)release : 0;
}

static struct lock_wait begin_wait(const void *lock, uint64_t last_frame, struct unwind_caller caller)
{
    struct queue *queue = queue_of(lock);
    struct lock_wait wait = { .lock = lock, .earlier_release = atomic_load(&queue->release) };
    atomic_fetch_add(&queue->waiters, 1);
    wait.is_sent = send_wait(lock, clock_ns(CLOCK_MONOTONIC), last_frame, caller);
    local.awaited_sp = caller.sp;
    local.awaited_lock = lock;
    return wait;
}

static int end_wait(const struct lock_wait *wait, int failure)
{
    struct queue *queue = queue_of(wait->lock);
    uint32_t ticket = failure ? 0 : ticket_since(wait->lock, wait->earlier_release);
    local.awaited_lock = NULL;
    atomic_fetch_sub(&queue->waiters, 1);
    process_modes(); /* A signal handler may have forked meanwhile. */
    if (!wait->is_sent || !process.shared || !local.thread || session.is_confined)
        return failure;

    int64_t end_ns = clock_ns(CLOCK_MONOTONIC);
    if (!failure)
        atomic_store_explicit(&queue->taken_ns, end_ns, memory_order_relaxed);
    send_waited(!failure || failure == ETIMEDOUT || failure == EOWNERDEAD ? end_ns : 0, ticket);
    return failure;
}

void locks_unwind(uintptr_t sp)
{
    if (local.awaited_lock && local.awaited_sp <= sp)
        end_wait(&(struct lock_wait){ .lock = local.awaited_lock, .is_sent = true }, ETIMEDOUT);
}

static void announce_release(const void *lock, struct unwind_caller caller, const void *hook)
{
    struct thread *thread = local.inside == INSIDE_US ? NULL : sending_thread();
    if (!thread)
        return;
    uint8_t before = inside_enter(INSIDE_US);
    struct queue *queue = queue_of(lock);
    uint32_t ticket = atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed) + 1;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t words[] = { now_ns, ticket_since(lock, 0), holder_missing_frame(thread, lock, caller, hook) };
    if (emit_stack_event(thread, event_head(EVENT_LOCK_RELEASE, 0, ticket), words, 3, caller)) {
        atomic_store_explicit(&queue->released_ns, now_ns, memory_order_relaxed);
        atomic_store_explicit(&queue->release, (uint64_t)(uintptr_t)lock << 32 | ticket,
                              memory_order_relaxed);
    }
    inside_leave(before);
}

ALWAYS_INLINE bool has_waiters(const void *lock)
{
    return atomic_load_explicit(&queue_of(lock)->waiters, memory_order_relaxed);
}

ALWAYS_INLINE uint32_t mutex_futex(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
}

/* Whether to look at it in place of a try. A try leaves an unrecoverable robust mutex locked for ever, and in
 * a program with one thread it costs an atomic operation that glibc's lock does without. */
ALWAYS_INLINE bool mutex_is_looked_at(const pthread_mutex_t *mutex)
{
    return is_single_threaded() || mutex->__data.__kind & (MUTEX_ROBUST | MUTEX_PROTECTING);
}

/* A free mutex's futex may still hold a priority, or the news of its owner's death. */
ALWAYS_INLINE bool mutex_is_held(const pthread_mutex_t *mutex)
{
    uint32_t futex = mutex_futex(mutex);
    return unlikely(futex) &&
           futex & (mutex->__data.__kind & MUTEX_PROTECTING ? MUTEX_STATE : FUTEX_TID_MASK);
}

static pid_t own_tid(void)
{
    return local.thread ? local.thread->tid : gettid();
}

/* Whether the caller has it already, and will at once get it again or be refused. */
static bool mutex_is_reentered(const pthread_mutex_t *mutex)
{
    int kind = mutex->__data.__kind, type = kind & MUTEX_TYPE;
    pid_t owner = kind & (MUTEX_ROBUST | MUTEX_INHERITING) ? (pid_t)(mutex_futex(mutex) & FUTEX_TID_MASK)
                                                           : mutex->__data.__owner;
    return (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK) && owner == own_tid();
}

/* Between waking a waiter and that thread's next try, the lock may change hands thousands of times. */
ALWAYS_INLINE bool mutex_will_wake(const pthread_mutex_t *mutex)
{
    uint32_t futex = mutex_futex(mutex);
    if (likely(futex < MUTEX_CONTENDED))
        return false;
    bool is_marked = mutex->__data.__kind & (MUTEX_ROBUST | MUTEX_INHERITING)
                         ? futex & FUTEX_WAITERS
                         : (futex & MUTEX_STATE) == MUTEX_CONTENDED;
    return is_marked && mutex->__data.__count <= 1 &&
           (has_waiters(mutex) || atomic_load_explicit(&queue_of(mutex)->sleepers, memory_order_relaxed));
}

/* The timed calls refuse wrong arguments even if the lock is free, which a try would hide. */
ALWAYS_INLINE bool is_deadline(clockid_t clock, const struct timespec *deadline)
{
    __asm__("" : "+r"(deadline)); /* Declared as never null, but glibc's rwlocks accept that. */
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline && deadline->tv_nsec >= 0 &&
           deadline->tv_nsec < SECOND;
}

/* The holder of a recursive mutex is the function that took it first. */
#define MUTEX_NOTE_TAKEN(mutex)               \
    if (likely((mutex)->__data.__count <= 1)) \
    HOLDER_NOTE(mutex)

#define LOCK_MUTEX(mutex, is_valid, call)                          \
    if (!locks_are_watched() || !(is_valid))                       \
        return (call);                                             \
    if (mutex_is_looked_at(mutex)) {                               \
        if (!mutex_is_held(mutex)) {                               \
            HOLDER_NOTE(mutex);                                    \
            return (call);                                         \
        }                                                          \
    } else if (likely(next.pthread_mutex_trylock(mutex) == 0)) {   \
        MUTEX_NOTE_TAKEN(mutex);                                   \
        return 0;                                                  \
    }                                                              \
    if (mutex_is_reentered(mutex))                                 \
        return (call);                                             \
    HOLDER_NOTE(mutex);                                            \
    struct lock_wait wait = begin_wait(mutex, 0, UNWIND_CALLER()); \
    return end_wait(&wait, (call))

#define LOCK_RWLOCK(lock, is_valid, try, call)                              \
    if (!locks_are_watched() || !(is_valid))                                \
        return (call);                                                      \
    HOLDER_NOTE(lock);                                                      \
    if (likely((try)(lock) == 0))                                           \
        return 0;                                                           \
    if ((lock)->__data.__cur_writer == own_tid()) /* It will be refused. */ \
        return (call);                                                      \
    struct lock_wait wait = begin_wait(lock, 0, UNWIND_CALLER());           \
    return end_wait(&wait, (call))

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    if (!locks_are_watched())
        return next.pthread_mutex_trylock(mutex);
    int failure = next.pthread_mutex_trylock(mutex);
    if (!failure)
        MUTEX_NOTE_TAKEN(mutex);
    return failure;
}

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    LOCK_MUTEX(mutex, true, next.pthread_mutex_lock(mutex));
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    LOCK_MUTEX(mutex, is_deadline(CLOCK_REALTIME, deadline), next.pthread_mutex_timedlock(mutex, deadline));
}

static int hook_pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                        const struct timespec *deadline)
{
    LOCK_MUTEX(mutex, is_deadline(clock, deadline), next.pthread_mutex_clocklock(mutex, clock, deadline));
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (unlikely(process_records(MODE_LOCKS)) && mutex_will_wake(mutex))
        announce_release(mutex, UNWIND_CALLER(), pthread_mutex_unlock);
    return next.pthread_mutex_unlock(mutex);
}

#define RWLOCK_HOOKS(side)                                                                         \
    EXPORT int pthread_rwlock_##side(pthread_rwlock_t *lock)                                       \
    {                                                                                              \
        LOCK_RWLOCK(lock, true, next.pthread_rwlock_try##side, next.pthread_rwlock_##side(lock));  \
    }                                                                                              \
    EXPORT int pthread_rwlock_try##side(pthread_rwlock_t *lock)                                    \
    {                                                                                              \
        if (locks_are_watched())                                                                   \
            HOLDER_NOTE(lock);                                                                     \
        return next.pthread_rwlock_try##side(lock);                                                \
    }                                                                                              \
    EXPORT int pthread_rwlock_timed##side(pthread_rwlock_t *lock, const struct timespec *deadline) \
    {                                                                                              \
        LOCK_RWLOCK(lock, is_deadline(CLOCK_REALTIME, deadline), next.pthread_rwlock_try##side,    \
                    next.pthread_rwlock_timed##side(lock, deadline));                              \
    }                                                                                              \
    static int hook_pthread_rwlock_clock##side(pthread_rwlock_t *lock, clockid_t clock,            \
                                               const struct timespec *deadline)                    \
    {                                                                                              \
        LOCK_RWLOCK(lock, is_deadline(clock, deadline), next.pthread_rwlock_try##side,             \
                    next.pthread_rwlock_clock##side(lock, clock, deadline));                       \
    }

RWLOCK_HOOKS(rdlock)
RWLOCK_HOOKS(wrlock)

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    if (unlikely(process_records(MODE_LOCKS)) && unlikely(has_waiters(lock)))
        announce_release(lock, UNWIND_CALLER(), pthread_rwlock_unlock);
    return next.pthread_rwlock_unlock(lock);
}

/* The kind of cleanup that glibc's own wait uses: a jump runs it, as a cancellation does. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*function)(void *), void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int runs);

/* A wait for a condition. */
struct sleep {
    const pthread_mutex_t *mutex;
    struct unwind_caller caller;
    struct sleeper sleeper;
    struct timespec deadline;
    int64_t start_ns;
    long earlier_blocks;
    struct _pthread_cleanup_buffer cleanup;
};

/* How often the calling thread has blocked. */
static long count_blocks(void)
{
    int saved_errno = errno;
    struct rusage usage = { 0 };
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    errno = saved_errno;
    return usage.ru_nvcsw;
}

static void leave_sleep(void *argument)
{
    const struct sleep *sleep = argument;
    conditions_leave(sleep->sleeper);
    atomic_fetch_sub(&queue_of(sleep->mutex)->sleepers, 1);
}

static void begin_sleep(struct sleep *sleep, const void *condition, const struct timespec *deadline,
                        const void *hook)
{
    sleep->deadline = deadline ? *deadline : (struct timespec){ 0 };
    sleep->start_ns = clock_ns(CLOCK_MONOTONIC);
    sleep->sleeper = conditions_enter(condition);
    sleep->earlier_blocks = count_blocks();
    if (mutex_will_wake(sleep->mutex)) /* Last, so that no waiter comes between this and the release. */
        announce_release(sleep->mutex, sleep->caller, hook);
    atomic_fetch_add(&queue_of(sleep->mutex)->sleepers, 1);
    _pthread_cleanup_push(&sleep->cleanup, leave_sleep, sleep);
}

/* Only glibc knows a condition's clock, but a deadline that has passed is far ahead of the wrong one. */
static int64_t timed_out_ns(const struct sleep *sleep, int64_t now_ns)
{
    int64_t deadline_ns = MAX(sleep->deadline.tv_sec, 0) * SECOND + sleep->deadline.tv_nsec;
    if (deadline_ns > now_ns)
        deadline_ns -= clock_ns(CLOCK_REALTIME) - now_ns;
    return MAX(deadline_ns, sleep->start_ns);
}

/* Since when the thread has waited for the mutex, or 0 if it has not: it may only have waited for a CPU.
 * Two blocks are one for the condition and one for the mutex. One may be either, and counts if the mutex was
 * held for long. */
static int64_t retaking_since_ns(const struct sleep *sleep, int64_t woken_ns)
{
    const struct queue *queue = queue_of(sleep->mutex);
    int64_t released_ns = queue->released_ns, held_since_ns = MAX(woken_ns, queue->taken_ns);
    if (woken_ns < sleep->start_ns || released_ns < woken_ns)
        return 0;
    long blocks = count_blocks() - sleep->earlier_blocks;
    return blocks > 1 ? woken_ns : blocks == 1 && released_ns - held_since_ns > WAKING_NS ? held_since_ns : 0;
}

static int end_sleep(struct sleep *sleep, int failure)
{
    if ((!failure || failure == ETIMEDOUT) && locks_are_watched()) {
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        int64_t woken_ns = failure ? timed_out_ns(sleep, now_ns) : conditions_claim_wake_ns(sleep->sleeper);
        uint32_t ticket = ticket_since(sleep->mutex, 0);
        int64_t since_ns = ticket ? retaking_since_ns(sleep, woken_ns) : 0;
        atomic_store_explicit(&queue_of(sleep->mutex)->taken_ns, now_ns, memory_order_relaxed);
        if (since_ns && send_wait(sleep->mutex, since_ns, 0, sleep->caller))
            send_waited(now_ns, ticket);
    }
    _pthread_cleanup_pop(&sleep->cleanup, true);
    return failure;
}

#define SLEEP(name, hook, deadline, ...)                                    \
    if (locks_are_watched()) {                                              \
        struct sleep sleep = { .mutex = mutex, .caller = UNWIND_CALLER() }; \
        begin_sleep(&sleep, condition, deadline, hook);                     \
        return end_sleep(&sleep, next.name(__VA_ARGS__));                   \
    }                                                                       \
    return next.name(__VA_ARGS__)

EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    SLEEP(pthread_cond_wait, pthread_cond_wait, NULL, condition, mutex);
}

/* An interpreter's global lock is a flag. A wait for it is a run of timed waits for a condition, which the
 * holder signals as it lets go. Returns the flag if this call is one of them. */
static const int *join_global_wait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                   struct unwind_caller caller)
{
    const struct language_hooks *runtime = runtime_at(caller.pc);
    const int *is_held = runtime ? runtime->global_lock(condition, mutex) : NULL;
    if (is_held && local.awaited_lock != condition) {
        queue_of(condition)->global_lock = condition;
        local.global_wait = begin_wait(condition, FRAME_GIL, caller);
    }
    return is_held;
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *deadline)
{
    const int *is_held = locks_are_watched() || local.awaited_lock == condition
                             ? join_global_wait(condition, mutex, UNWIND_CALLER())
                             : NULL;
    if (is_held) {
        int failure = next.pthread_cond_timedwait(condition, mutex, deadline);
        if (!*is_held)
            end_wait(&local.global_wait, 0);
        return failure;
    }
    SLEEP(pthread_cond_timedwait, pthread_cond_timedwait, deadline, condition, mutex, deadline);
}

static int hook_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                       const struct timespec *deadline)
{
    SLEEP(pthread_cond_clockwait, hook_pthread_cond_clockwait, deadline, condition, mutex, clock, deadline);
}

EXPORT int pthread_cond_signal(pthread_cond_t *condition)
{
    if (unlikely(process_records(MODE_LOCKS))) {
        if (has_waiters(condition) && queue_of(condition)->global_lock == condition)
            announce_release(condition, UNWIND_CALLER(), pthread_cond_signal);
        if (conditions_wake(condition, false))
            wakes_announce(condition, sizeof *condition, UNWIND_CALLER());
    }
    return next.pthread_cond_signal(condition);
}

EXPORT int pthread_cond_broadcast(pthread_cond_t *condition)
{
    if (unlikely(process_records(MODE_LOCKS)) && conditions_wake(condition, true))
        wakes_announce(condition, sizeof *condition, UNWIND_CALLER());
    return next.pthread_cond_broadcast(condition);
}

#define EXPORT_CLOCK_WAIT(name) \
    EXPORT_SINCE(name, 30);     \
    EXPORT_SINCE(name, 34)

EXPORT_CLOCK_WAIT(pthread_mutex_clocklock);
EXPORT_CLOCK_WAIT(pthread_rwlock_clockrdlock);
EXPORT_CLOCK_WAIT(pthread_rwlock_clockwrlock);
EXPORT_CLOCK_WAIT(pthread_cond_clockwait);
