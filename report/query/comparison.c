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

static void add_noise(const struct comparison *comparison, struct change *change)
{
    change->self_noise = comparison_noise(comparison, change->self);
    change->total_noise = comparison_noise(comparison, change->total);
}

/* A name's id is its entry in comparison.functions. */
static uint32_t match_function(struct comparison *comparison, struct intern *names, const char *name)
{
    uint32_t id = intern_add(names, name);
    if (id == comparison->functions.count)
        array_push(&comparison->functions, (struct change){ .name = name });
    return id;
}

/* Returns each node's entry in comparison.functions. The caller frees the result. */
static uint32_t *match_functions(struct comparison *comparison, enum side side, struct intern *names)
{
    const struct stacks *stacks = comparison->sides[side];
    uint32_t *by_function = xcalloc(stacks->profile->functions.count, sizeof *by_function);
    uint32_t *groups = xcalloc(stacks->nodes.count, sizeof *groups);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        uint32_t function = stacks->nodes.items[id].function;
        if (!by_function[function])
            by_function[function] = match_function(comparison, names, stacks_name(stacks, id));
        groups[id] = by_function[function];
    }
    struct sum *sums = stacks_sum_groups(stacks, groups, comparison->functions.count);
    for (size_t id = 1; id < comparison->functions.count; id++) {
        comparison->functions.items[id].self[side] = sums[id].self;
        comparison->functions.items[id].total[side] = sums[id].total;
    }
    comparison->functions.items[0].total[side] = stacks->total;
    free(sums);
    free(by_function);
    return groups;
}

/* Turns `groups` into each node's place in the joint tree on the way. */
static void match_nodes(struct comparison *comparison, enum side side, struct tree *tree, uint32_t *groups)
{
    const struct stacks *stacks = comparison->sides[side];
    for (uint32_t id = 0; id < stacks->nodes.count; id++) {
        const struct stack_node *node = &stacks->nodes.items[id];
        uint32_t function = groups[id], parent = groups[node->parent];
        groups[id] = id ? tree_child(tree, parent, function) : 0;
        if (groups[id] == comparison->nodes.count)
            array_push(&comparison->nodes,
                       (struct change_node){ .parent = parent,
                                             .function = function,
                                             .change.name = comparison->functions.items[function].name });
        comparison->nodes.items[groups[id]].change.self[side] += node->self;
        comparison->nodes.items[groups[id]].change.total[side] += node->total;
    }
}

void comparison_build(struct comparison *comparison, const struct stacks *base, const struct stacks *changed,
                      bool with_tree)
{
    *comparison = (struct comparison){ .sides = { base, changed },
                                       .sample_weights = { sample_weight(base), sample_weight(changed) } };
    array_push(&comparison->functions, (struct change){ .name = "TOTAL" });
    struct intern names = { 0 };
    struct tree tree;
    tree_init(&tree);
    for (int side = 0; side < SIDE_COUNT; side++) {
        uint32_t *groups = match_functions(comparison, side, &names);
        if (with_tree)
            match_nodes(comparison, side, &tree, groups);
        free(groups);
    }
    tree_free(&tree);
    intern_free(&names);
    array_each(change, &comparison->functions)
        add_noise(comparison, change);
    array_each(node, &comparison->nodes)
        add_noise(comparison, &node->change);
    /* Samples share time out, but a clock measures the whole. */
    const struct query *query = base->query;
    if (base->metric->unit == UNIT_NANOSECONDS && !query->focus.count && !query->ignore.count &&
        !query->timers.count)
        comparison->functions.items[0].total_noise = (int64_t)fmin(
            comparison->sample_weights[SIDE_BASE] + comparison->sample_weights[SIDE_NEW], 0x1p62);
}

void comparison_free(struct comparison *comparison)
{
    array_free(&comparison->functions);
    array_free(&comparison->nodes);
}
