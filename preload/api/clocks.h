/* clocks.h: the CPU clocks of a scope, in a process whose recording has none. May change errno. */
#pragma once

#include <stdbool.h>

/* The calling thread's, which is attached, and with `everywhere` those of the other threads. */
void clocks_start(bool everywhere);

/* The calling thread's stops now. Each other one stops at its next signal. */
void clocks_stop(void);
