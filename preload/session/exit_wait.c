#include "preload/session/exit_wait.h"

#include "preload/clocks/sampler.h"
#include "preload/clocks/signals.h"

#include <errno.h>
#include <stdlib.h>

#define LIMIT_NS (10 * SECOND)

bool exit_wait_is_due(void)
{
    return process.shared && !session.is_confined && (uint32_t)process.pid == session.settings.root_pid &&
           !process_is_vfork_child() && process.shared->pid_namespace == session.settings.pid_namespace &&
           atomic_load(&session.arena->departure) != DEPARTURE_FREE;
}

static void park(int unused)
{
    (void)unused;
    for (_Atomic uint32_t never = 0;;)
        futex_wait(&never, 0, 3600 * SECOND);
}

/* Without us they would be dead by now, and must not go on among destroyed objects. glibc lets no thread
 * block the signal that it keeps for setuid(). */
static void park_other_threads(void)
{
    enum { SETXID_SIGNAL = 33, HAS_RESTORER = 0x04000000 };
    struct kernel_action action = { park, SA_ONSTACK | HAS_RESTORER, abort, UINT64_MAX };
    if (syscall(SYS_rt_sigaction, SETXID_SIGNAL, &action, NULL, sizeof action.mask) != 0)
        return;
    for (const struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        if (thread != local.thread)
            syscall(SYS_tgkill, process.pid, thread->tid, SETXID_SIGNAL);
}

/* The program goes on for a moment, and the collector is about to give its slots to others. */
static void withdraw(void)
{
    session.is_confined = true;
    process_stop_recording();
    for (struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        sampler_stop(thread);
    signals_discard_ours();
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
    if (is_final)
        park_other_threads();
    else
        withdraw();

    atomic_compare_exchange_strong(&arena->departure, &(uint32_t){ DEPARTURE_EXPECTED }, DEPARTURE_WAITING);
    arena_wake_collector(arena);
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + LIMIT_NS;
    while (atomic_load(&arena->departure) == DEPARTURE_WAITING && arena_collector_lives(arena) &&
           !atomic_load(&arena->is_stalled) && clock_ns(CLOCK_MONOTONIC) < limit_ns)
        futex_wait(&arena->departure, DEPARTURE_WAITING, 50 * MILLISECOND);
    if (!is_final)
        signals_mask(SIG_SETMASK, mask);
    errno = saved_errno;
}
