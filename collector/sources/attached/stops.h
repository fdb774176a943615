/* stops.h: samples running threads by stopping them, where perf is refused or cannot see an interpreter's
 * frames. */
#pragma once

#include "collector/processes/process.h"

/* Before the collector has a second thread. */
void stops_prepare(void);

/* Returns when to call again, or UINT64_MAX. */
uint64_t stops_tend(void);

/* Lets go of all that are still held. */
void stops_finish(void);

void stops_note_skid(struct process *process);
