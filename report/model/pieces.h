/* pieces.h: puts a run's costs at their times. A cost is shared among its stack's moments by their lengths,
 * or spread evenly over its slice if there are none. */
#pragma once

#include "report/model/profile.h"

/* It falls evenly between two times, or at one. */
struct piece {
    uint64_t start_ns, end_ns;
    int64_t value;
    uint32_t
        cost; /* In profile.costs. Of two in a run that have the same stack, the first stands for both. */
};

typedef ARRAY(struct piece) piece_list;

/* Whether it is time, or goes with it. The other columns are known only by slice. */
bool column_has_moments(enum column column);

static inline bool run_has_moments(const struct profile *profile, const struct cost_run *run)
{
    return run->is_estimate ||
           (profile->slices.items[run->slice].resolution_ns && column_has_moments(run->column));
}

/* Replaces the list's contents. The values add up to the run's. */
void run_pieces(const struct profile *profile, const struct cost_run *run, piece_list *pieces);

/* How much of it falls in a range. Ranges that meet share nothing and lose nothing. */
int64_t piece_between(const struct piece *piece, uint64_t from_ns, uint64_t to_ns);

static inline struct piece wait_piece(const struct one_wait *wait)
{
    return (struct piece){ wait->start_ns, wait->end_ns, (int64_t)(wait->end_ns - wait->start_ns), 0 };
}

static inline struct piece wait_others_piece(const struct profile *profile, const struct one_wait *wait)
{
    return (struct piece){ wait->others_start_ns, profile->slices.items[wait->slice].end_ns,
                           (int64_t)wait->others_ns, 0 };
}
