/* prune.h: forgets what nothing refers to any more. A server goes on meeting new threads and stacks for as
 * long as it runs. */
#pragma once

#include "collector/processes/process.h"

/* Call these two when the process has just been written. The caller takes it off the list. */
void prune_threads(struct process *process);
void prune_process(struct process *process);

/* Call when a new file has just begun. Ids are then used again, so it does nothing while a scope's file or
 * the observer knows the old ones. */
void prune_stacks(void);
