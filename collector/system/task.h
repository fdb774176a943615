/* task.h: what /proc shows of one thread without disturbing it. The files are read very often, so they stay
 * open while descriptors are plentiful. Failures set errno, to ESRCH if the thread has gone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct task {
    pid_t pid, tid;
    int counts_fd, call_fd; /* Start them at -1. */
};

/* The kernel adds to the first at ticks and switches, and to the others when the thread gets a CPU. */
struct task_counts {
    int64_t running_ns, ready_ns;
    uint64_t turns;
};

/* How often it has left a CPU. */
struct task_switches {
    int64_t to_block, by_force;
};

struct task_call {
    bool is_blocked;
    long number; /* -1: it is in no call. */
    uint64_t arguments[6];
    uint64_t sp, pc; /* `pc` is inside the instruction that blocked. */
};

bool task_read_counts(struct task *task, struct task_counts *counts);
bool task_read_call(struct task *task, struct task_call *call);

/* These are much slower, and need no right to trace the process. */
bool task_read_switches(const struct task *task, struct task_switches *switches);
bool task_is_blocked(const struct task *task);

void task_close(struct task *task);
