/* progress.h: a line on stderr that says what is going on, if that is a terminal and the work has taken more
 * than a second. A timer signal draws it, so it also moves during a long call into a library. */
#pragma once

#include <stdint.h>

/* Starts the clock if it is not running. `what` must be a constant, such as "reading the profile". */
void progress_phase(const char *what);

/* How far the phase has come. */
void progress_advance(uint64_t done, uint64_t total);

/* Stops the clock and erases the line. Call it before anything is printed. */
void progress_end(void);
