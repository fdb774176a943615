/* ending.h: works out how a program ended and what it used, from its own word and the kernel's. */
#pragma once

#include "collector/process.h"
#include "collector/system/proc.h"

struct shared_usage ending_read_usage(const struct shared_usage *shared);

/* Brings the usage and size up to date. */
void ending_take_status(struct process *process, const struct proc_status *status);

/* Charges the events that the process had to drop since the last call. */
void ending_report_losses(struct process *process);

/* Its rings are drained, and it is dead or has been replaced by an exec. Closes its books. */
void ending_conclude(struct process *process);
