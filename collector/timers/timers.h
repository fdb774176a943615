/* timers.h: follows each thread's named timers, keeps thread.timer current, and writes their totals.
 * Only self time is measured. Inclusive time is the sum below a place, so the two always agree. */
#pragma once

#include "collector/output/sink.h"

/* Takes the starts and stops that `words` begin with, and returns how many words they were. */
size_t timers_take_changes(struct thread *thread, const uint64_t *events, size_t words);

/* Takes any other timer event but EVENT_TIMER_SAMPLES. Returns false for one that makes no sense. */
bool timers_take_fact(struct thread *thread, const uint64_t *event, uint64_t head);

/* Adds the process's totals to the slice. Returns whether some of its timers are still running. */
bool timers_write(struct process *process);

/* The file's id for a thread.timer: 0 in a file without timers. */
uint32_t timers_define(struct sink *sink, uint32_t place);

/* Lasts as long as the collector. Empty for 0. */
const char *timers_name(uint32_t place);

/* Notes it if the process, which is still mapped, has had to drop some. */
void timers_report_losses(struct process *process);

/* Notes the items of RINGPROF_TIMERS that no timer has matched. */
void timers_finish(void);

void timers_release(struct thread *thread);
