/* ranks.h: how a metric is spread over the ranks of an MPI or Slurm job. */
#pragma once

#include "report/query/rows.h"

/* A rank that waits for another spins inside MPI, and its other threads inside OpenMP's runtime, so all ranks
 * use about the same time. What tells them apart is `work`. */
struct rank {
    int64_t number, value, work;
    const char *host;
    row_list calls; /* Its time in each of MPI's, by function. */
};

struct ranks {
    ARRAY(struct rank) list; /* Least work first. Empty unless the selection has two ranks or more. */
    int64_t median_work;
    const char *work_title; /* Such as "outside MPI". NULL: all is work. */
    uint32_t culprit; /* The function in which the last rank most exceeds the mean of the others, or 0. */
};

struct ranks ranks_measure(const struct stacks *stacks);
void ranks_free(struct ranks *ranks);

/* One line with the least, the median and the most. */
void ranks_note_spread(const struct stacks *stacks);
