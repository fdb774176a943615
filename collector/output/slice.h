/* slice.h: writes what has gathered in the cells, a slice of time at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* When the current slice should end, as the profile counts. Slices lengthen as the recording ages. */
uint64_t slice_due_ns(void);

/* Writes the slice to every sink, starts the next, and forgets the processes that have ended.
 * With `whole`, it also writes what otherwise waits for a process's end: its peak and its unsampled time. */
void slice_close(bool whole);
