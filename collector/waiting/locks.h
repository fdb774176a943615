/* locks.h: charges the waits for locks, and pairs each with the release that ended it. */
#pragma once

#include "collector/process.h"

/* Takes one of the three lock events. `node` is its stack, if it has one. */
void locks_take(struct thread *thread, const uint64_t *event, uint64_t head, uint32_t node);

/* Pairs what can be paired. Call it after each pass over the process's rings. */
void locks_pair(struct process *process);

/* Charges the waits that are still going on, up to now. Call it before a slice is written. */
void locks_settle(struct process *process);

/* Keeps the cells and stacks that it refers to. See prune.h. */
void locks_keep(struct process *process);

void locks_free(struct process *process);
