/* locks.c: times the waits for mutexes and rwlocks. A lock that is free costs one try and nothing else.
 *
 * A waiter sends its stack before it blocks, so the work is done outside the lock, and a wait that never ends
 * is seen too. A thread that releases a lock with waiters sends its own stack under a ticket, and leaves the
 * ticket where the waiter finds it. */
#include "preload/hooks/locks.h"

#include "preload/member.h"
#include "preload/next.h"
#include "preload/safe/emit.h"

#include <errno.h>
#include <sys/single_threaded.h>

enum {
    QUEUE_BITS = 10,
    MUTEX_SPECIAL_KINDS = 16 | 32 | 64, /* glibc's bits for robust, inheriting and protecting priority. */
    MUTEX_CONTENDED = 2, /* The futex of any other kind, when its release will wake a thread. */
};

/* Shared by the locks whose addresses have the same hash. */
static struct queue {
    _Atomic uint64_t release; /* The low half of the lock's address, above the ticket. */
    _Atomic uint32_t waiters;
} queues[1 << QUEUE_BITS];

static _Atomic uint32_t tickets;

ALWAYS_INLINE struct queue *queue_of(const void *lock)
{
    return &queues[(uintptr_t)lock * 0x9e3779b97f4a7c15 >> (64 - QUEUE_BITS)];
}

ALWAYS_INLINE bool locks_are_watched(void)
{
    return unlikely(process_modes() & MODE_LOCKS) && local.inside != INSIDE_US;
}

/* An allocator's own locks count, but that is no moment to take on a new thread. */
static bool send_stack(enum event_kind kind, uint32_t value, struct unwind_caller caller)
{
    struct thread *thread = local.inside ? local.thread : member_thread();
    if (!thread)
        return false;
    uint8_t before = guest_enter(INSIDE_US);
    const struct unwind_stack *stack =
        unwind_from_caller(thread->hooks.walker, caller.pc, caller.sp, caller.fp);
    uint64_t head, *event = emit_reserve_stack(thread, &thread->hooks, 2, stack, &head);
    if (event) {
        event[1] = kind == EVENT_LOCK_WAIT ? clock_ns(CLOCK_MONOTONIC) : 0;
        emit_commit(&thread->hooks, event, head | event_head(kind, 0, value));
    } else if (process.shared) {
        atomic_fetch_add(&process.shared->lost.samples, 1);
    }
    guest_leave(before);
    return event;
}

struct wait {
    const void *lock;
    uint64_t earlier_release;
    bool is_sent;
};

static struct wait begin_wait(const void *lock, struct unwind_caller caller)
{
    struct queue *queue = queue_of(lock);
    struct wait wait = { .lock = lock, .earlier_release = atomic_load(&queue->release) };
    atomic_fetch_add(&queue->waiters, 1);
    wait.is_sent = send_stack(EVENT_LOCK_WAIT, 0, caller);
    local.awaited_sp = caller.sp;
    local.awaited_lock = lock;
    return wait;
}

static int end_wait(const struct wait *wait, int failure)
{
    struct queue *queue = queue_of(wait->lock);
    uint64_t release = atomic_load(&queue->release);
    local.awaited_lock = NULL;
    atomic_fetch_sub(&queue->waiters, 1);
    process_modes(); /* A signal handler may have forked meanwhile. */
    if (!wait->is_sent || !process.shared || !local.thread)
        return failure;

    bool was_released =
        !failure && release != wait->earlier_release && release >> 32 == (uint32_t)(uintptr_t)wait->lock;
    bool was_wait = !failure || failure == ETIMEDOUT || failure == EOWNERDEAD;
    uint8_t before = guest_enter(INSIDE_US);
    int64_t end_ns = was_wait ? clock_ns(CLOCK_MONOTONIC) : 0;
    emit_event(local.thread, EVENT_LOCK_WAITED, was_released ? (uint32_t)release : 0, &end_ns, sizeof end_ns);
    guest_leave(before);
    return failure;
}

void locks_unwind(uintptr_t sp)
{
    if (local.awaited_lock && local.awaited_sp <= sp)
        end_wait(&(struct wait){ .lock = local.awaited_lock, .is_sent = true }, ETIMEDOUT);
}

static void announce_release(const void *lock, struct unwind_caller caller)
{
    uint32_t ticket = atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed) + 1;
    if (local.inside != INSIDE_US && send_stack(EVENT_LOCK_RELEASE, ticket, caller))
        atomic_store_explicit(&queue_of(lock)->release, (uint64_t)(uintptr_t)lock << 32 | ticket,
                              memory_order_relaxed);
}

ALWAYS_INLINE bool has_waiters(const void *lock)
{
    return unlikely(process_modes() & MODE_LOCKS) &&
           unlikely(atomic_load_explicit(&queue_of(lock)->waiters, memory_order_relaxed));
}

ALWAYS_INLINE uint32_t mutex_futex(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
}

/* Whether to look at it in place of a try. A try leaves an unrecoverable robust mutex locked for ever, and in
 * a program with one thread it costs an atomic operation that glibc's lock does without. */
ALWAYS_INLINE bool mutex_is_looked_at(const pthread_mutex_t *mutex)
{
    return __libc_single_threaded || mutex->__data.__kind & MUTEX_SPECIAL_KINDS;
}

/* Between waking a waiter and that thread's next try, the lock may change hands thousands of times. */
ALWAYS_INLINE bool mutex_will_wake(const pthread_mutex_t *mutex)
{
    uint32_t futex = mutex_futex(mutex);
    return mutex->__data.__count <= 1 && (futex == MUTEX_CONTENDED || futex & FUTEX_WAITERS);
}

/* The timed calls refuse wrong arguments even if the lock is free, which a try would hide. */
ALWAYS_INLINE bool is_deadline(clockid_t clock, const struct timespec *deadline)
{
    __asm__("" : "+r"(deadline)); /* Declared as never null, but glibc's rwlocks accept that. */
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline && deadline->tv_nsec >= 0 &&
           deadline->tv_nsec < SECOND;
}

#define LOCK_MUTEX(mutex, is_valid, call)                                                          \
    if (!locks_are_watched() || !(is_valid) || (mutex_is_looked_at(mutex) && !mutex_futex(mutex))) \
        return (call);                                                                             \
    if (likely(!mutex_is_looked_at(mutex) && next.pthread_mutex_trylock(mutex) == 0))              \
        return 0;                                                                                  \
    struct wait wait = begin_wait(mutex, UNWIND_CALLER());                                         \
    return end_wait(&wait, (call))

#define LOCK_RWLOCK(lock, is_valid, try, call)            \
    if (!locks_are_watched() || !(is_valid))              \
        return (call);                                    \
    if (likely((try)(lock) == 0))                         \
        return 0;                                         \
    struct wait wait = begin_wait(lock, UNWIND_CALLER()); \
    return end_wait(&wait, (call))

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    LOCK_MUTEX(mutex, true, next.pthread_mutex_lock(mutex));
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    LOCK_MUTEX(mutex, is_deadline(CLOCK_REALTIME, deadline), next.pthread_mutex_timedlock(mutex, deadline));
}

EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline)
{
    LOCK_MUTEX(mutex, is_deadline(clock, deadline), next.pthread_mutex_clocklock(mutex, clock, deadline));
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (has_waiters(mutex) && mutex_will_wake(mutex))
        announce_release(mutex, UNWIND_CALLER());
    return next.pthread_mutex_unlock(mutex);
}

#define RWLOCK_HOOKS(side)                                                                         \
    EXPORT int pthread_rwlock_##side(pthread_rwlock_t *lock)                                       \
    {                                                                                              \
        LOCK_RWLOCK(lock, true, next.pthread_rwlock_try##side, next.pthread_rwlock_##side(lock));  \
    }                                                                                              \
    EXPORT int pthread_rwlock_timed##side(pthread_rwlock_t *lock, const struct timespec *deadline) \
    {                                                                                              \
        LOCK_RWLOCK(lock, is_deadline(CLOCK_REALTIME, deadline), next.pthread_rwlock_try##side,    \
                    next.pthread_rwlock_timed##side(lock, deadline));                              \
    }                                                                                              \
    EXPORT int pthread_rwlock_clock##side(pthread_rwlock_t *lock, clockid_t clock,                 \
                                          const struct timespec *deadline)                         \
    {                                                                                              \
        LOCK_RWLOCK(lock, is_deadline(clock, deadline), next.pthread_rwlock_try##side,             \
                    next.pthread_rwlock_clock##side(lock, clock, deadline));                       \
    }

RWLOCK_HOOKS(rdlock)
RWLOCK_HOOKS(wrlock)

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    if (has_waiters(lock))
        announce_release(lock, UNWIND_CALLER());
    return next.pthread_rwlock_unlock(lock);
}
