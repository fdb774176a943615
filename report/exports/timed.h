/* timed.h: each thread's samples in order of time, for the viewers that draw them so. */
#pragma once

#include "report/exports/samples.h"

struct timed {
    uint64_t end_ns, start_ns;
    uint32_t node;
    int64_t value;
};

typedef ARRAY(struct timed) timed_list;

struct timeline {
    uint32_t thread;
    timed_list list; /* By their ends. */

    const struct stacks *stacks;
    uint64_t longest_ns;
    bool more;
    struct timed_share share; /* Where the stacks have moments, */
    struct samples samples;   /* and where they have none. */
};

/* A stretch that is longer than `longest_ns` comes in parts, unless that is 0. Costs that are only known by
 * slice share it out by their values. Go on to the end, and release with timeline_end(). */
void timeline_begin(struct timeline *timeline, const struct stacks *stacks, uint64_t longest_ns);

/* Fills `thread` and `list`, which is never empty. Returns false after the last thread. */
bool timeline_next_thread(struct timeline *timeline);
void timeline_end(struct timeline *timeline);
