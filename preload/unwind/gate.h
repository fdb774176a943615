/* gate.h: the one lock around libunwind and around every change to the modules and rules.
 * Its holder has all signals blocked and cannot be cancelled, so no handler can suspend it or jump out. */
#pragma once

#include <stdbool.h>

enum gate_patience {
    GATE_TRY,  /* For some microseconds. The caller has blocked all signals. */
    GATE_WAIT, /* For a fraction of a second. */
};

/* Calls `work` inside the gate, on a stack of ours. Returns false if the gate stayed shut. Keeps errno. */
bool gate_run(enum gate_patience patience, void (*work)(void *), void *argument);

/* In a new child. Returns false if another thread of the parent was inside, and left its work half done. */
bool gate_reopen(void);
