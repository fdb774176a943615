/* samples.h: the stacks' values thread by thread, as the weighted samples that other tools read.
 * They are sums by stack and time slice, so one may stand for many that were taken. timed.h has those. */
#pragma once

#include "report/query/stacks.h"

struct sample {
    uint32_t node, timer;
    uint32_t slice; /* 0 unless in time order. */
    int64_t value;  /* Above 0. Over all threads, those of a node add up to its self. */
};

typedef ARRAY(struct sample) sample_list;

struct samples {
    uint32_t thread;
    sample_list list; /* Slice by slice in time order; otherwise one for each timer and node, sorted. */

    const struct stacks *stacks;
    bool in_time_order, more;
    struct share share;
    uint32_t *latest; /* By a hash of the node: where in `list` it was last put. */
    int64_t *unspent; /* By node, for the metric `live`. */
};

/* Whether the metric's shares are costs that fell in their slices, and not a state at one moment. */
bool samples_have_times(const struct metric *metric);

/* Time order is given only if it is wanted and samples_have_times(). Release with samples_end(). */
void samples_begin(struct samples *samples, const struct stacks *stacks, bool in_time_order);

/* Fills `thread` and `list`, which is never empty. Returns false after the last thread. */
bool samples_next_thread(struct samples *samples);
void samples_end(struct samples *samples);

/* Sorts by timer and node, and joins the samples that differ in nothing else. */
void samples_merge(sample_list *list);
