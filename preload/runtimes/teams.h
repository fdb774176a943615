/* teams.h: the threads of an OpenMP region, whose stacks continue from the code that opened it.
 * Signal-safe. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

enum { TEAM_MAX_FRAMES = 1024, TEAM_MAX_THREADS = 1024, TEAM_MAX_NESTING = 8 };

/* Belongs to a thread that opens regions, and serves one after another. It is never unmapped. */
struct team {
    _Atomic uint64_t serial; /* Changes when a region ends. */
    _Atomic bool is_partial; /* One of its threads cannot be timed. */
    bool truncated;
    uint32_t depth;
    uint64_t frames[TEAM_MAX_FRAMES]; /* The opener's, FRAME_REGION, and the entry of the region's body. */
    struct {
        /* By phase, odd or even: the opener reads one while the thread may be about to write the other. */
        _Alignas(64) struct arrival {
            uint64_t ticks, busy_ticks;
        } arrivals[2];
    } threads[TEAM_MAX_THREADS];
};

enum seat_state {
    SEAT_OPENING,
    SEAT_WORKING,
    SEAT_WAITING, /* At a barrier inside the body. */
    SEAT_DONE,    /* At the one after it. */
};

/* A thread's part in its innermost region. A worker keeps it until its next one. */
struct seat {
    struct team *team; /* NULL: none. */
    uint64_t serial;
    uint32_t opener_depth; /* Of its own stack when it opened the region. 0: it is a worker. */
    uint64_t opener_frame; /* The last of those. */
    uint16_t runtime, us;  /* Numbers of modules. */
    uint8_t glue;          /* So many frames lie between the runtime's and the body's. */
    volatile uint8_t state;

    int level, number, size;
    uint32_t barriers;    /* How many it has passed. A phase lasts from one to the next. */
    uint64_t phase_ticks; /* When this one began. Only the opener knows. */
    uint64_t since_ticks; /* When it last went on with its work, */
    uint64_t busy_ticks;  /* and how long it had worked in this phase by then. */
};

struct continued {
    struct unwind_stack stack;      /* Its depth is 0 unless it was the channel's latest. */
    const struct unwind_stack *own; /* What the latest was made from. */
    uint64_t frames[EVENT_MAX_DEPTH];
};

struct teamwork {
    struct seat seat;
    const struct binding *called; /* From a trampoline to the hook that it jumps to. */
    uint32_t nesting;
    void *_Atomic teams[TEAM_MAX_NESTING];
    struct continued samples, hooks;
};

/* Takes the channel's latest stack, in a thread that has a `teamwork`. */
const struct unwind_stack *teams_continue(struct thread *thread, struct channel *channel,
                                          const struct unwind_stack *own);

#pragma GCC visibility pop
