/* locks.h: a signal handler may jump out of a wait for a lock. */
#pragma once

#include <stdint.h>

/* Ends the calling thread's wait, if a jump to a frame with this stack pointer leaves it. */
void locks_unwind(uintptr_t sp) __attribute__((visibility("hidden")));
