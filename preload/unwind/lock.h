/* lock.h: the one lock around libunwind and around every change to the modules and rules.
 * Its holder has all signals blocked and cannot be cancelled, so no handler can suspend it or jump out. */
#pragma once

#include <stdbool.h>

enum unwind_lock_mode {
    UNWIND_TRY,  /* For some microseconds. The caller has blocked all signals. */
    UNWIND_WAIT, /* For a fraction of a second. */
};

/* Calls `work` under the lock, on a stack of ours. Returns false if the lock could not be had. Keeps errno.
 */
bool unwind_lock_run(enum unwind_lock_mode lock_mode, void (*work)(void *), void *argument);

/* In a new child. Returns false if another thread of the parent was inside, and left its work half done. */
bool unwind_lock_reset(void);
