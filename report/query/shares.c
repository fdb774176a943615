/* shares.c: walks the costs that a selection keeps. */
#include "common/base/system.h"
#include "report/query/stacks.h"

bool stacks_has_run(const struct stacks *stacks, const struct cost_run *run, enum column column)
{
    const struct selection *selection = &stacks->selection;
    bool is_peak = stacks->peak.column && column == stacks->metric->column;
    return run->column == (is_peak ? stacks->peak.column : column) && run->space == stacks_space(stacks) &&
           selection->threads[run->thread] && selection->timers[run->timer] &&
           (selection->slices[run->slice] || is_peak || run_has_moments(stacks->profile, run));
}

/* Returns NULL after the last. */
static const struct cost_run *next_run(const struct stacks *stacks, enum column column, struct share *share)
{
    const struct profile *profile = stacks->profile;
    while (share->run < profile->runs.count &&
           !stacks_has_run(stacks, &profile->runs.items[share->run], column))
        share->run++;
    if (share->run == profile->runs.count)
        return NULL;
    const struct cost_run *run = &profile->runs.items[share->run++];
    share->thread = run->thread;
    share->timer = run->timer;
    share->slice = run->slice;
    return run;
}

/* Callers go on to the share's node. */
ALWAYS_INLINE void fetch_ahead(const struct stacks *stacks, const struct cost *costs, size_t index)
{
    size_t count = stacks->profile->costs.count;
    __builtin_prefetch(&stacks->node_of[costs[look_ahead(index, count, 2)].node]);
    __builtin_prefetch(&stacks->nodes.items[stacks->node_of[costs[look_ahead(index, count, 1)].node]]);
}

bool stacks_next_share(const struct stacks *stacks, enum column column, struct share *share)
{
    const struct profile *profile = stacks->profile;
    for (;;) {
        while (share->next < share->end) {
            const struct cost *costs = selection_costs(&stacks->selection, profile),
                              *cost = &costs[share->next];
            fetch_ahead(stacks, costs, share->next++);
            share->node = stacks->node_of[cost->node];
            share->value = cost->value;
            if (share->node && share->value)
                return true;
        }
        const struct cost_run *run = next_run(stacks, column, share);
        if (!run)
            return false;
        share->next = run->first;
        share->end = (size_t)run->first + run->count;
    }
}

bool stacks_next_timed(const struct stacks *stacks, enum column column, struct timed_share *timed)
{
    const struct profile *profile = stacks->profile;
    const struct selection *selection = &stacks->selection;
    struct share *share = &timed->share;
    for (;;) {
        while (share->next < timed->pieces.count) {
            struct piece piece = timed->pieces.items[share->next++];
            bool is_clipped = run_has_moments(profile, &profile->runs.items[share->run - 1]);
            fetch_ahead(stacks, profile->costs.items, piece.cost);
            share->node = stacks->node_of[profile->costs.items[piece.cost].node];
            share->value = is_clipped ? selection_part(selection, piece) : piece.value;
            timed->start_ns = MAX(piece.start_ns, is_clipped ? selection->from_ns : 0);
            timed->end_ns = MIN(piece.end_ns, is_clipped ? selection->to_ns : UINT64_MAX);
            if (share->node && share->value)
                return true;
        }
        const struct cost_run *run = next_run(stacks, column, share);
        if (!run) {
            array_free(&timed->pieces);
            return false;
        }
        run_pieces(profile, run, &timed->pieces);
        share->next = 0;
    }
}

uint64_t stacks_resolution_ns(const struct stacks *stacks)
{
    uint64_t coarsest_ns = 0;
    array_each(slice, &stacks->profile->slices)
        if (slice->end_ns > stacks->selection.from_ns && slice->start_ns < stacks->selection.to_ns)
            coarsest_ns = MAX(coarsest_ns, slice->resolution_ns);
    return stacks_have_moments(stacks) ? coarsest_ns : 0;
}

int64_t *stacks_sum_recorded(const struct stacks *stacks, enum column column)
{
    const struct profile *profile = stacks->profile;
    int64_t *values = xcalloc(profile->nodes.nodes.count, sizeof *values);
    const struct cost *costs = selection_costs(&stacks->selection, profile);
    array_each(run, &profile->runs)
        if (stacks_has_run(stacks, run, column))
            for (size_t i = run->first; i < (size_t)run->first + run->count; i++) {
                __builtin_prefetch(&values[costs[look_ahead(i, profile->costs.count, 3)].node], 1);
                values[costs[i].node] += costs[i].value;
            }
    return values;
}

int64_t stacks_sum_column(const struct stacks *stacks, enum column column)
{
    const struct profile *profile = stacks->profile;
    const struct cost *costs = selection_costs(&stacks->selection, profile);
    /* Unlike node_of, this fits in a cache. */
    uint64_t *kept = xcalloc(profile->nodes.nodes.count / 64 + 1, sizeof *kept);
    for (size_t id = 0; id < profile->nodes.nodes.count; id++)
        kept[id / 64] |= (uint64_t)(stacks->node_of[id] != 0) << id % 64;
    int64_t sum = 0;
    array_each(run, &profile->runs)
        if (stacks_has_run(stacks, run, column))
            for (size_t i = run->first; i < (size_t)run->first + run->count; i++)
                sum += costs[i].value * (int64_t)(kept[costs[i].node / 64] >> costs[i].node % 64 & 1);
    free(kept);
    return sum;
}

int64_t stacks_sum_estimates(const struct stacks *stacks)
{
    int64_t sum = 0;
    for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share);)
        sum += stacks->profile->runs.items[share.run - 1].is_estimate ? share.value : 0;
    return sum;
}
