/* wall.h: the mode `wall`. Keeps a life for each thread, and decides when to look at which. */
#pragma once

#include "collector/process.h"

/* Begins and ends looking at threads as the modes change and processes end. Call it after reading the rings.
 */
void wall_follow(void);

/* As recording_sleep(), but takes the looks that fall due meanwhile. */
void wall_sleep(int64_t limit_ns);

void wall_begin_thread(struct thread *thread);

/* With the last reading of its CPU clock. */
void wall_end_thread(struct thread *thread, int64_t cpu_ns);

/* Charges the process's time so far. Call it before a slice is written. `whole`: also time with no sample. */
void wall_settle(struct process *process, bool whole);

/* False, most of the time, for a thread that stays blocked: reading a name costs more than several looks. */
bool wall_name_is_due(const struct thread *thread);
