#include "preload/session/exit_wait.h"

#include "preload/clocks/signals.h"
#include "preload/session/parking.h"
#include "preload/session/session.h"

#include <errno.h>

#define LIMIT_NS (10 * SECOND)

bool exit_wait_is_due(void)
{
    return process.shared && !session.is_confined && (uint32_t)process.pid == session.settings.root_pid &&
           !process_is_vfork_child() && process.shared->pid_namespace == session.settings.pid_namespace &&
           atomic_load(&session.arena->exit_wait) != EXIT_WAIT_NONE;
}

void exit_wait(bool is_final)
{
    if (!exit_wait_is_due())
        return;
    int saved_errno = errno;
    struct arena *arena = session.arena;
    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    parking_claim_exit();
    process.has_left = true;
    if (is_final) {
        parking_stop_others(false);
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
