/* spans.h: what timings are added up from, whether it comes from timers or from samples. */
#pragma once

#include "report/query/timings.h"

/* Some of one thread's time at one place. At place 0, `inclusive_ns` is part of the thread's whole time. */
struct span {
    uint32_t thread, place;
    int64_t inclusive_ns;
};

typedef ARRAY(struct span) span_list;

/* Each fills in the places' names, parents, self, resident bytes and own allocated bytes, and the spans.
 * Names that are put in timings.names keep their order there. */
bool spans_from_timers(struct timings *timings, span_list *spans, struct profile *profile,
                       const struct query *query, struct error *err);
bool spans_from_samples(struct timings *timings, span_list *spans, struct profile *profile,
                        const struct query *query, struct error *err);

/* Keeps the latest size. */
void timing_note_resident(struct timing *timing, uint64_t time_ns, uint64_t bytes);
