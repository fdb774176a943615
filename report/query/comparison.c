#include "report/query/comparison.h"

#include <math.h>

static double ratio(int64_t a, int64_t b)
{
    return b > 0 ? (double)a / (double)b : 0;
}

static double sample_weight(const struct stacks *stacks)
{
    const struct recording *recording = &stacks->profile->recordings.items[1];
    enum column column = stacks->metric->column;
    double period_ns = ratio(1000000000, recording->rate_hz), sample_bytes = (double)recording->sample_bytes;
    if (column == COLUMN_TIME)
        return fmax(ratio(stacks->total, stacks_sum_column(stacks, COLUMN_SAMPLES)), period_ns);
    if (column == COLUMN_WALL)
        return period_ns;
    if (!stacks->estimated)
        return 0;
    if (stacks->metric->unit == UNIT_BYTES)
        return sample_bytes;
    return sample_bytes *
           ratio(stacks_sum_column(stacks, COLUMN_CALLS), stacks_sum_column(stacks, COLUMN_BYTES));
}

/* A count of samples has a variance equal to itself, or less when they are evenly spaced. If nothing changed,
 * the best estimate of both values is their mean weighted by precision, and that crosses the weights over. */
int64_t comparison_noise(const struct comparison *comparison, const int64_t values[SIDE_COUNT])
{
    double variance = 0;
    for (int side = 0; side < SIDE_COUNT; side++)
        variance += comparison->sample_weights[side] * (double)values[!side];
    return (int64_t)fmin(COMPARISON_DEVIATIONS * sqrt(variance), 0x1p62);
}

/* A name's id is its entry in comparison.functions. */
static void match_functions(struct comparison *comparison, enum side side, struct intern *names)
{
    const struct stacks *stacks = comparison->sides[side];
    uint32_t *entries = xcalloc(stacks->profile->functions.count, sizeof *entries);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        uint32_t *entry = &entries[stacks->nodes.items[id].function];
        *entry = *entry ?: intern_add(names, stacks_name(stacks, id));
        if (*entry == comparison->functions.count)
            array_push(&comparison->functions, (struct change){ .name = stacks_name(stacks, id) });
        comparison->functions.items[*entry].self[side] += stacks->nodes.items[id].self;
    }
    free(entries);
}

void comparison_build(struct comparison *comparison, const struct stacks *base, const struct stacks *changed)
{
    *comparison = (struct comparison){ .sides = { base, changed },
                                       .sample_weights = { sample_weight(base), sample_weight(changed) } };
    array_push(&comparison->functions, (struct change){ "TOTAL", { base->total, changed->total } });
    struct intern names = { 0 };
    for (int side = 0; side < SIDE_COUNT; side++)
        match_functions(comparison, side, &names);
    intern_free(&names);
    /* Samples share time out, but a clock measures the whole. */
    const struct query *query = base->query;
    if (base->metric->unit == UNIT_NANOSECONDS && !query->focus.count && !query->ignore.count &&
        !query->timers.count)
        comparison->total_noise = (int64_t)fmin(
            comparison->sample_weights[SIDE_BASE] + comparison->sample_weights[SIDE_NEW], 0x1p62);
    else
        comparison->total_noise = comparison_noise(comparison, comparison->functions.items->self);
}

void comparison_free(struct comparison *comparison)
{
    array_free(&comparison->functions);
}
