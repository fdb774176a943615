/* member.h: the ring source's state for a process that has joined, and for each of its slots. */
#pragma once

#include "collector/events/stage.h"

/* A ring, and the stack of its latest event: nodes[n] is the stack of the n outermost frames. */
struct stream {
    struct ring_reader reader;
    uint32_t depth;
    uint64_t jit_time_ns; /* For which the generated code in `nodes` was looked up. */
    uint32_t nodes[EVENT_MAX_DEPTH + 1];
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
    uint64_t hooks_end;                /* How far this round of a drain reads. */
    uint64_t hooks_goal, samples_goal; /* What had been written when the drain began. */
    uint64_t idle_at, idle_since_ns;   /* Where the hooks' ring has hardly moved from. */
    struct stream hooks, samples;
};

/* Heap events that came before their turn, each at its number modulo the capacity. None outlasts a drain. */
struct order {
    struct process *process;
    uint32_t next_number;
    struct heap_event *queue; /* One with no thread is a gap. */
    uint32_t capacity, queued, end;
    bool has_gaps; /* Numbers have been passed over, and may yet come. */
};

struct member {
    ARRAY(struct slot *) slots;
    struct order order;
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
