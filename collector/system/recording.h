/* recording.h: what the whole collector shares: the settings, the shared memory and the clock. */
#pragma once

#include "common/protocol/arena.h"
#include "common/protocol/settings.h"

struct recording {
    struct settings settings;
    struct shared_settings shared; /* Our own copy: the one in the arena may have been overwritten. */
    struct arena *arena;
    int arena_fd;
    char name[SESSION_NAME_LENGTH + 1], token[SESSION_TOKEN_LENGTH + 1];
    uint64_t rank; /* Plus one. */

    int64_t start_ns, start_unix_ns;
    uint64_t slice_start_ns; /* As the profile counts. */
    int64_t tick_ns;
    const char *why_no_timer; /* NULL unless every CPU timer would disturb the program. */
    uint32_t modes;           /* In force for the whole tree: none while it is paused. */
    bool is_behind;           /* At the latest poll. */
    bool is_over;             /* It is to end now, though programs may run on. */
    bool was_paused;          /* Then the kernel's totals say nothing about what was missed. */
};

extern struct recording recording;

/* Sets the clock and the settings, makes the shared memory and holds it as a living collector. If that cannot
 * be done, this fails, and leaves a private arena that nobody can join. */
bool recording_start(const struct settings *settings, pid_t root, struct error *err);

/* A descriptor of the shared memory that can hold a lock of its own, or -1. */
int recording_reopen_arena(void);

/* Whether any process still has the shared memory. If none has, none can join any more. */
bool recording_has_members(void);

/* Keeps a number from shared memory in a range where sums cannot overflow. */
static inline int64_t recording_clamp(uint64_t number)
{
    return number < UINT64_C(1) << 56 ? (int64_t)number : 0;
}

/* A time of CLOCK_MONOTONIC as the profile counts it. */
static inline uint64_t recording_time(int64_t monotonic_ns)
{
    return recording_clamp((uint64_t)monotonic_ns - recording.start_ns);
}

static inline uint64_t recording_now(void)
{
    return recording_time(clock_ns(CLOCK_MONOTONIC));
}

/* Sleeps until the doorbell is rung, or for `limit_ns`. Returns at once if it was rung since the last call.
 * Returns whether it was rung. */
bool recording_sleep(int64_t limit_ns);

/* Those who wait for the collector give up on one that seems to get nowhere. */
static inline void recording_show_progress(void)
{
    atomic_fetch_add_explicit(&recording.arena->rounds, 1, memory_order_relaxed);
}
