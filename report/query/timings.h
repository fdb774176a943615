/* timings.h: a profile's named timers after the filters, or the functions that --category makes timers of. */
#pragma once

#include "report/query/stacks.h"

struct timing {
    const char *name;
    uint32_t parent, name_id; /* In timings.places, and in timings.names. */
    uint32_t depth, descendants;
    bool is_used;
    bool is_outermost; /* No ancestor has its name. */
    int64_t self_ns;
    int64_t user_ns; /* Its own and its descendants' self, on all threads. */
    int64_t own_ns;  /* From its starts to its stops, on all threads: without the workers that it started. */
    int64_t wall_ns; /* The same on the thread that has the most. */
    int64_t allocated_bytes, resident_bytes;
    uint64_t stopped_ns; /* About when it had those resident bytes. */
};

typedef ARRAY(struct timing) timing_list;

/* In both lists, item 0 is the whole: its self is the time outside all timers. */
struct timings {
    timing_list places; /* Parents come first, and siblings in order of first use. */
    timing_list names;  /* In order of first use. Time inside a timer of the same name counts once. */
    uint32_t *order;    /* The places, depth first. */
    bool has_allocations;
};

/* Categories divide the query's metric, or else the first kind of time that was recorded. Either way, release
 * with timings_free(). */
bool timings_build(struct timings *timings, struct profile *profile, const struct query *query,
                   struct error *err);
void timings_free(struct timings *timings);

/* The timers that were used, the longest first. The caller frees the list. */
timing_list timings_rank(const timing_list *all);
