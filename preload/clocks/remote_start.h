/* remote_start.h: starts the clock of another thread, for a scope that begins while it runs. Only a thread
 * itself can do that, so it is sent a timer on its own CPU time, which interrupts no sleep. May change errno.
 */
#pragma once

#include "preload/state.h"

#include <signal.h>

/* `blocked` is the thread's real mask. Returns the kernel's timer, for the caller to delete, or -1. */
int remote_start_send(pid_t tid, uint64_t blocked);

static inline bool is_remote_start(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == &process.timer;
}

/* In the handler. */
void remote_start_answer(const siginfo_t *info, ucontext_t *context);
