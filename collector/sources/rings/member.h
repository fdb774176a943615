/* member.h: the ring source's state for a process that has joined, and for each of its slots. */
#pragma once

#include "collector/events/stage.h"

/* A ring, and the stack of its latest event: nodes[n] is the stack of the n outermost frames. */
struct stream {
    struct ring_reader reader;
    uint32_t depth;
    uint64_t jit_time_ns;  /* For which the generated code in `nodes` was looked up. */
    ARRAY(uint32_t) nodes; /* At least one more than the depth. */
};

struct slot {
    struct shared_slot *shared;
    uint32_t index;
    struct process *process;
    struct thread *thread; /* NULL before the first one starts. */
    int perf_fd;
    uint32_t perf_tid, perf_ticks;
    bool perf_enabled;
    /* For a thread that dodges ticks: the stack where it last read its clock, and where a tick has found it
     * since it began to read it there. */
    uint32_t poll_stack, tick_stack;
    uint64_t released;                      /* How far the hooks' writer knows that it has been read. */
    uint64_t hooks_end;                     /* How far a drain may read. */
    uint64_t hooks_goal, samples_goal;      /* What had been written when the drain began. */
    uint64_t idle_at, idle_since_ns;        /* Where the hooks' ring has hardly moved from. */
    struct spilled *spilled, *last_spilled; /* What is to be read before the ring itself. */
    ARRAY(uint32_t) sites;                  /* Their stacks. */
    uint64_t site_bytes;
    uint32_t turn, upper_half; /* Of the latest heap event, and of its address. */
    struct stream hooks, samples;
};

/* Where the events begin that are still in the hooks' ring and are yet to be read. */
static inline uint64_t slot_read_so_far(const struct slot *slot)
{
    return slot->spilled ? slot->released : slot->hooks.reader.position;
}

struct member {
    ARRAY(struct slot *) slots;
    uint64_t pid_namespace;
    struct shared_usage successor_usage; /* The latest, after an exec of a program that has not joined. */
    struct shared_losses reported;
    uint64_t missed_frees;
    uint64_t most_slot_bytes; /* That its slots have had resident. */
    bool has_blocks;          /* Its allocations have been recorded. */
    bool has_new_title;
    bool is_damaged, is_confined, has_lost_timers, has_unread_runtime; /* Each has been noted. */
};

extern const struct stage ring_source;
STAGE_STATE(ring_source, process, struct member, member_of)
