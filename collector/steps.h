/* steps.h: what the main loop has all the stages do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes in what the sources have. Returns whether one is falling behind. */
bool step_poll(void);

/* Returns early if the doorbell rings. */
void step_sleep(int64_t limit_ns);

/* When the current slice should end, as the profile counts. Slices lengthen as the recording ages. */
uint64_t step_slice_due_ns(void);

/* Writes the slice, starts the next, and forgets the processes that have ended. With `whole`, it also writes
 * what otherwise waits for a process's end. */
void step_close_slice(bool whole);

/* Begins a new file, straight after a whole slice. */
void step_rotate(void);

/* Whether step_finish() would add anything. Only its first call does. */
bool step_has_last_word(void);
void step_finish(void);
