/* pools.h: keeps idle thread pools from drowning the wall time of the threads that work. Threads that spend
 * nearly all of a long life blocked in the same stack are a pool, and only one of them has that wait counted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct stacks;

struct pools {
    uint32_t *idle_nodes; /* By thread: the recorded stack that is left out, or 0. NULL: none is. */
    size_t thread_count;
    int64_t left_out_ns;
    uint32_t largest; /* The recorded stack of the largest pool. */
};

/* Fills stacks->pools from its selection, unless the filter has `idle` or names threads. */
void pools_find(struct stacks *stacks);

/* Says what was left out. */
void pools_note(const struct stacks *stacks);

static inline bool pools_leave_out(const struct pools *pools, uint32_t thread, uint32_t recorded_node)
{
    return pools->idle_nodes && pools->idle_nodes[thread] == recorded_node;
}
