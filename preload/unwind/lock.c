#include "preload/unwind/lock.h"

#include "common/unwind/arch.h"
#include "preload/unwind/unwind.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPINS = 2000, NAP_NS = 25 * 1000 * 1000, NAPS = 12, INTERRUPTIONS_PER_NAP = 80 };

static _Alignas(16) char stack[56 * 1024];
static atomic_uint turn;       /* Odd while the lock is held. */
static atomic_uint stuck_turn; /* Somebody has waited for its end in vain. */
static atomic_uint sleepers;
static atomic_bool working; /* The holder is in unwind_lock_run(), not in fork(). */
static _Atomic(void *) forking_thread;

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl arch_call_on_stack\n"
        ".hidden arch_call_on_stack\n"
        ".type arch_call_on_stack, %function\n"
        "arch_call_on_stack:\n" ARCH_CALL_ON_STACK ".size arch_call_on_stack, . - arch_call_on_stack\n"
        ".popsection");

/* Sleepers show that the holder is slow or preempted, so one that can join them does not spin first. */
static bool try_to_enter(bool can_sleep)
{
    for (int spin = 0; spin < SPINS; spin++) {
        unsigned seen = atomic_load_explicit(&turn, memory_order_relaxed);
        if (seen % 2 == 0 && atomic_compare_exchange_strong(&turn, &seen, seen + 1))
            return true;
        if (seen % 2 && (seen == stuck_turn || (can_sleep && sleepers)))
            break;
        arch_pause();
    }
    return false;
}

static void leave(void)
{
    turn++;
    if (sleepers)
        syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* Returns false if the present holder has been waited for long enough. fork() may need a lock that we hold.
 * Naps are counted, not timed, so that a stopped process does not give up. */
static bool wait_until_open(void)
{
    unsigned seen = turn;
    for (int waited = 0; seen % 2 && turn == seen;) {
        if (waited >= NAPS * INTERRUPTIONS_PER_NAP || seen == stuck_turn) {
            stuck_turn = seen;
            return false;
        }
        sleepers++;
        long failure =
            syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, seen, &(struct timespec){ .tv_nsec = NAP_NS });
        sleepers--;
        waited += failure && errno == ETIMEDOUT ? INTERRUPTIONS_PER_NAP : 1;
    }
    return true;
}

static bool try_to_run(void (*work)(void *), void *argument, bool can_sleep)
{
    /* A thread that was interrupted in a blocking call can be cancelled at any instruction. */
    int cancel_type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &cancel_type);
    bool entered = try_to_enter(can_sleep);
    if (entered) {
        working = true;
        arch_call_on_stack(argument, work, stack + sizeof stack);
        atomic_store_explicit(&working, false, memory_order_release);
        leave();
    }
    pthread_setcanceltype(cancel_type, NULL);
    return entered;
}

static bool try_to_run_with_signals_blocked(void (*work)(void *), void *argument)
{
    uint64_t all = UINT64_MAX, before;
    if (syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all) != 0)
        return try_to_run(work, argument, true);
    bool ran = try_to_run(work, argument, true);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return ran;
}

bool unwind_lock_run(enum unwind_lock_mode lock_mode, void (*work)(void *), void *argument)
{
    int saved_errno = errno;
    bool ran;
    if (forking_thread == __builtin_thread_pointer()) {
        /* A fork handler allocates. This thread holds the lock already, with signals blocked. */
        arch_call_on_stack(argument, work, stack + sizeof stack);
        ran = true;
    } else if (lock_mode == UNWIND_TRY) {
        ran = try_to_run(work, argument, false);
    } else {
        do
            ran = try_to_run_with_signals_blocked(work, argument);
        while (!ran && wait_until_open());
    }
    errno = saved_errno;
    return ran;
}

bool unwind_is_calling(void)
{
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack < sizeof stack;
}

void unwind_before_fork(void)
{
    int saved_errno = errno;
    bool entered;
    do
        entered = try_to_enter(true);
    while (!entered && wait_until_open());
    if (entered)
        forking_thread = __builtin_thread_pointer();
    errno = saved_errno;
}

void unwind_after_fork_in_parent(void)
{
    if (forking_thread == __builtin_thread_pointer()) {
        forking_thread = NULL;
        leave();
    }
}

bool unwind_lock_reset(void)
{
    forking_thread = NULL;
    sleepers = 0;
    if (turn % 2)
        leave();
    return !atomic_exchange(&working, false);
}
