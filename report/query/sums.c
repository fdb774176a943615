/* sums.c: the functions of stacks.h that add up a finished tree. */
#include "report/query/stacks.h"

/* `groups` gives each node's group, below `count`. With NULL that is its function. */
static struct sum *sum_groups(const struct stacks *stacks, const uint32_t *groups, size_t count)
{
    struct sum *sums = xcalloc(count, sizeof *sums);
    uint32_t *counted_until = xcalloc(count, sizeof *counted_until);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        const struct stack_node *node = &stacks->nodes.items[id];
        uint32_t group = groups ? groups[id] : node->function;
        sums[group].self += node->self;
        if (id >= counted_until[group]) {
            sums[group].total += node->total;
            counted_until[group] = node->end;
        }
    }
    free(counted_until);
    return sums;
}

struct sum *stacks_sum_functions(const struct stacks *stacks)
{
    return sum_groups(stacks, NULL, stacks->profile->functions.count);
}

int64_t *stacks_counts(const struct stacks *stacks)
{
    /* As if the stacks were counted one after another, in order of their functions. */
    size_t function_count = stacks->profile->functions.count;
    int64_t *before = xcalloc(function_count + 1, sizeof *before);
    array_each(node, &stacks->nodes)
        before[node->function + 1] += node->self;
    for (size_t function = 1; function < function_count; function++)
        before[function] += before[function - 1];

    int64_t *counts = xcalloc(stacks->nodes.count, sizeof *counts);
    for (size_t id = 1; id < stacks->nodes.count; id++) {
        const struct stack_node *node = &stacks->nodes.items[id];
        if (node->self)
            counts[id] = unit_count_next(stacks->metric->unit, &before[node->function], node->self);
    }
    free(before);
    return counts;
}

int64_t stacks_marked(const struct stacks *stacks, unsigned marker)
{
    int64_t sum = 0;
    stacks_each_child(child, stacks, 0)
        if (stacks->nodes.items[child].function == marker_function(marker))
            sum += stacks->nodes.items[child].total;
    return sum;
}

struct sum *stacks_sum_lines(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    uint32_t *lines = xcalloc(profile->frames.count, sizeof *lines);
    uint32_t *groups = xcalloc(stacks->nodes.count, sizeof *groups);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        uint32_t *line = &lines[stacks->nodes.items[id].frame];
        if (!*line) {
            struct frame frame = profile->frames.items[stacks->nodes.items[id].frame];
            frame.inlined = false;
            *line = profile_frame(profile, &frame);
        }
        groups[id] = *line;
    }
    struct sum *sums = sum_groups(stacks, groups, profile->frames.count);
    free(groups);
    free(lines);
    return sums;
}
