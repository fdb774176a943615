/* account.h: holds the samples against the kernel's exact CPU clocks, and shows the difference as
 * [unsampled]. */
#pragma once

#include "collector/process.h"

/* Keeps a time from shared memory in a range where sums cannot overflow. */
static inline int64_t account_clamp(uint64_t ns)
{
    return ns < UINT64_C(1) << 56 ? (int64_t)ns : 0;
}

/* When it joins, with its `usage` of that moment. */
void account_begin(struct process *process, uint64_t joined_ns);

/* Returns the weight to charge. */
int64_t account_sample(struct thread *thread, int64_t weight_ns, bool is_first);

/* When it has ended, with its CPU clock's reading. */
void account_settle_thread(struct thread *thread, int64_t cpu_ns);

/* Against its latest `usage`. Call it for children before their parents. */
void account_settle_process(struct process *process);

/* Charges the small differences that have gathered. */
void account_settle_rest(struct process *process);
