/* ranks.h: how a metric is spread over the MPI or Slurm ranks whose files were merged. */
#pragma once

#include "report/query/stacks.h"

/* A rank that waits for another spins inside MPI, so all ranks use about the same time. What tells them apart
 * is `work`: the part of `value` outside calls to MPI. */
struct rank {
    int64_t number, value, work;
    const char *host;
};

struct ranks {
    ARRAY(struct rank) list; /* Least work first. Empty unless the selection has two ranks or more. */
    int64_t median_work;
    bool calls_mpi;
    uint32_t culprit; /* The function in which the last rank most exceeds the mean of the others, or 0. */
};

/* The caller frees `list`. */
struct ranks ranks_measure(const struct stacks *stacks);

/* One line with the least, the median and the most. */
void ranks_note_spread(const struct stacks *stacks);
