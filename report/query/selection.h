/* selection.h: the processes, threads, timers and slices that a query names. */
#pragma once

#include "report/model/pieces.h"
#include "report/query/query.h"

/* What --process, --thread, --timer, --from and --to keep, by id. */
struct selection {
    bool *processes, *threads, *timers, *slices;
    bool *asked_processes;     /* Before a caller narrowed `processes`. */
    uint64_t begin_ns, end_ns; /* What the chosen slices cover. */
    uint64_t from_ns, to_ns;   /* The range itself, for what has moments. */
    struct cost
        *clipped; /* With a range: profile.costs, but with only its part of those that have moments. */
};

/* Fails when a name matches nothing. Either way, release with selection_free(). */
bool selection_make(struct selection *selection, struct profile *profile, const struct query *query,
                    struct error *err);
void selection_free(struct selection *selection);

/* Leaves out the threads of the processes that are left out. */
void selection_trim_threads(struct selection *selection, const struct profile *profile);

static inline const struct cost *selection_costs(const struct selection *selection,
                                                 const struct profile *profile)
{
    return selection->clipped ?: profile->costs.items;
}

static inline int64_t selection_part(const struct selection *selection, struct piece piece)
{
    return piece_between(&piece, selection->from_ns, selection->to_ns);
}

static inline bool selection_has_timer_total(const struct selection *selection,
                                             const struct timer_total *total)
{
    return total->timer && selection->threads[total->thread] && selection->timers[total->timer] &&
           selection->slices[total->slice];
}
