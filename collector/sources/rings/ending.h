/* ending.h: works out how a program ended and what it used, from its own word and the kernel's. */
#pragma once

#include "collector/processes/process.h"
#include "collector/system/proc.h"

struct shared_usage ending_read_usage(const struct shared_usage *shared);

/* Brings the usage and size up to date. */
void ending_take_status(struct process *process, const struct proc_status *status);

/* Its rings are drained, and it is dead or has been replaced by an exec. Tells the stages. */
void ending_conclude(struct process *process);
