/* look.h: looks at one thread through /proc, which never wakes it, and sends what is seen. */
#pragma once

#include "collector/events/stage.h"
#include "collector/outside/interpreter.h"
#include "collector/system/task.h"

struct watched_process {
    bool lacks_stacks;
};

struct watched {
    struct thread *thread; /* NULL unless it is being looked at. */
    size_t index;          /* In the schedule. */
    struct task task;
    struct task_counts counts;
    struct task_switches switches;
    bool lacks_counts, is_hidden;
    uint64_t still_since_ns, hurried_until_ns;
    uint64_t gone_ns; /* When it was found to have gone, or 0. */

    uint32_t stack;                /* Of the call that it has not left since the last look, or 0. */
    uint32_t last_stack;           /* The latest that was found, */
    struct task_call at;           /* and where. */
    uint32_t holder, holder_stack; /* Of that call, as in a look. */
    bool knows_holder;
    struct interpreted_thread interpreted;
};

extern const struct stage blocked_source;
STAGE_STATE(blocked_source, process, struct watched_process, watched_process)
STAGE_STATE(blocked_source, thread, struct watched, watched_thread)

void look_first(struct thread *thread, uint64_t since_ns);

/* Returns about how long that took. */
int64_t look_again(struct watched *watched, uint64_t now_ns);

/* Finds anew who owns what the thread is blocked on, if anybody still does. The next look says so. */
void look_for_holder(struct watched *watched);

/* `end_ns` and `cpu_ns`, its CPU clock's last reading, are 0 if unknown. */
void look_last(struct watched *watched, uint64_t end_ns, int64_t cpu_ns);
