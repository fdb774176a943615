/* perf.h: perf's software events that copy a thread's registers and stack, and their rings. They send no
 * signal and never stop the thread. It needs one for each CPU, because only those are inherited. */
#pragma once

#include "collector/outside/target.h"

#include <linux/perf_event.h>
#include <ucontext.h>

/* The second has SP and the PC. */
#ifdef __x86_64__
#define PERF_ALL_REGISTERS UINT64_C(0xff01ff)
#define PERF_FEW_REGISTERS UINT64_C(0x180)
#else
#define PERF_ALL_REGISTERS UINT64_C(0x1ffffffff)
#define PERF_FEW_REGISTERS UINT64_C(0x180000000)
#endif

struct copy {
    pid_t pid, tid;
    pid_t origin; /* The thread that the event was opened for. */
    uint64_t time_ns;
    ucontext_t registers;
    struct stack_copy stack;
};

struct perf_ring {
    int cpu, fd;
    struct perf_event_mmap_page *head;
};

struct perf_rings {
    size_t bytes;          /* Of each. At first, the most that is wanted. */
    uint32_t wakeup_bytes; /* After so many more, a ring's descriptor is readable. */
    ARRAY(struct perf_ring) all;
    int failure;
};

/* Tries only once. Returns false with errno set. */
bool perf_open_rings(struct perf_rings *rings);

/* NULL if perf would serve for that process. Otherwise the cause, until the next call. `rings` may be NULL.
 */
const char *perf_obstacle(struct perf_rings *rings, pid_t pid);

/* Adds to the attributes what perf_parse() needs. Returns the descriptor, or -1 with errno set. */
int perf_open_sampler(struct perf_event_attr attributes, pid_t tid, const struct perf_ring *ring,
                      uint64_t *id);

/* Passes on each sample, with the id of its event. Returns whether a ring was full, or nearly. */
bool perf_drain(const struct perf_rings *rings, void (*take)(uint64_t id, const uint64_t *words));

/* Returns what follows the stack, or NULL for a sample with no registers of our kind. Leaves the origin. */
const uint64_t *perf_parse(const uint64_t *words, bool has_chain, uint64_t registers, struct copy *copy);
