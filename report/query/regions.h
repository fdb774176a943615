/* regions.h: how evenly the threads of each OpenMP region shared its work. */
#pragma once

#include "report/query/stacks.h"

/* Times are elapsed ones, added up over each time that it ran. */
struct region {
    uint32_t function;
    int64_t time_ns, thread_ns; /* The second is the first for each of its threads. */
    int64_t waiting_ns;         /* The part of that in which they had none of its work to do. */
    int64_t saving_ns;          /* How much sooner it would end if they had the same work between barriers. */
    int64_t threads;            /* On average. */
    uint32_t barrier; /* The frame that calls the barrier with most of that, if one inside it has. */
};

typedef ARRAY(struct region) region_list;

/* Takes stacks of a metric of time. The greatest saving comes first. Adds a note if regions ran but were not
 * timed. The caller frees the result. */
region_list regions_measure(const struct stacks *stacks);
