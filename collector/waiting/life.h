/* life.h: one thread's elapsed time. The scheduler's counts say how much of it the thread was running or
 * ready to run, and that is shared among its CPU samples. The rest it was blocked, and looks from outside,
 * which never wake it, say where. */
#pragma once

#include "collector/process.h"
#include "collector/waiting/task.h"

/* All the time up to `looked_ns` has been charged, or is in `owed_ns` or `unplaced_ns`. */
struct life {
    struct thread *thread;
    size_t index; /* In `lives`. */
    struct task task;
    struct task_counts counts;
    struct task_switches switches;
    bool lacks_counts;
    bool is_hidden; /* /proc shows nothing of it, so its samples are all that is known. */
    uint64_t looked_ns, still_since_ns;
    int64_t gap_ns;    /* Between the latest two looks, while it was not idle. */
    uint64_t named_ns; /* When its name was last due to be read. */
    uint64_t gone_ns;  /* When it was found to have gone, or 0. */

    uint32_t call;       /* The cell of the call that it has not left since the last look, or 0. */
    uint32_t last_call;  /* The latest that was found, */
    struct task_call at; /* and where. */
    uint32_t last_sample;

    int64_t owed_ns;     /* Running or ready to run: for its samples. */
    int64_t unplaced_ns; /* Blocked in a call not yet found, or not yet in the kernel's counts. */
};

struct life *life_begin(struct thread *thread, uint64_t since_ns);

/* Returns about how long that took. */
int64_t life_look(struct life *life, uint64_t now_ns);

/* Charges what is owed to this slice's samples. `whole`: up to this moment, even if there are none. */
void life_settle(struct life *life, bool whole);

/* Charges the rest and frees it. `end_ns` and `cpu_ns`, its CPU clock's last reading, are 0 if unknown. */
void life_end(struct life *life, uint64_t end_ns, int64_t cpu_ns);

/* Keeps the cells that it refers to. See prune.h. */
void life_keep(const struct life *life);

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
