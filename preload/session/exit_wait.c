#include "preload/session/exit_wait.h"

#include "preload/clocks/signals.h"
#include "preload/session/session.h"
#include "preload/threads/thread.h"

#include <errno.h>
#include <stdlib.h>

#define LIMIT_NS (10 * SECOND)

static _Atomic bool is_parking;

bool exit_wait_is_due(void)
{
    return process.shared && !session.is_confined && (uint32_t)process.pid == session.settings.root_pid &&
           !process_is_vfork_child() && process.shared->pid_namespace == session.settings.pid_namespace &&
           atomic_load(&session.arena->exit_wait) != EXIT_WAIT_NONE;
}

static void park(int unused)
{
    (void)unused;
    for (_Atomic uint32_t never = 0;;)
        futex_wait(&never, 0, 3600 * SECOND);
}

static void send_to_park(pid_t tid)
{
    syscall(SYS_tgkill, process.pid, tid, SETXID_SIGNAL);
}

/* Without us they would be dead by now, and must not go on among destroyed objects. */
static void park_other_threads(void)
{
    enum { HAS_RESTORER = 0x04000000 };
    struct kernel_action action = { park, signals_stack_flag() | HAS_RESTORER, abort, UINT64_MAX };
    if (syscall(SYS_rt_sigaction, SETXID_SIGNAL, &action, NULL, sizeof action.mask) != 0)
        return;
    is_parking = true;
    for (const struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        if (thread != local.thread)
            send_to_park(thread->tid); /* There may be no /proc. */
    thread_visit_others(send_to_park);
}

void exit_wait_in_new_thread(void)
{
    if (is_parking)
        park(0);
}

void exit_wait(bool is_final)
{
    if (!exit_wait_is_due())
        return;
    int saved_errno = errno;
    struct arena *arena = session.arena;
    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    static atomic_flag has_begun;
    if (atomic_flag_test_and_set(&has_begun))
        park(0); /* The first thread to exit decides the status. */
    process.has_left = true;
    if (is_final) {
        park_other_threads();
    } else { /* The program goes on for a moment, and the collector is about to give its slots to others. */
        session_withdraw();
        signals_discard_ours();
    }

    atomic_compare_exchange_strong(&arena->exit_wait, &(uint32_t){ EXIT_WAIT_EXPECTED }, EXIT_WAIT_BEGUN);
    arena_wake_collector(arena);
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + LIMIT_NS;
    while (atomic_load(&arena->exit_wait) == EXIT_WAIT_BEGUN && arena_collector_lives(arena) &&
           !atomic_load(&arena->is_stalled) && clock_ns(CLOCK_MONOTONIC) < limit_ns)
        futex_wait(&arena->exit_wait, EXIT_WAIT_BEGUN, 50 * MILLISECOND);
    if (!is_final)
        signals_mask(SIG_SETMASK, mask);
    errno = saved_errno;
}
