/* order.c: puts the nodes of stacks in depth-first order, the heaviest child first. */
#include "report/query/sites.h"
#include "report/query/stacks.h"

struct ordering {
    const struct stacks *stacks;
    const struct tree_node *nodes;
    size_t count;
    int64_t *totals;
    uint32_t *sizes; /* Of each subtree, in nodes that have a cost. */
};

static uint32_t function_of(const struct stacks *stacks, uint32_t key)
{
    if (stacks->granularity == PER_ADDRESS)
        return site_function(stacks->profile, key);
    return stacks->granularity == PER_LINE ? stacks->profile->frames.items[key].function : key;
}

struct sibling {
    int64_t total;
    uint32_t id, key;
};

static int heaviest_first(const void *left, const void *right, void *context)
{
    const struct stacks *stacks = context;
    const struct sibling *a = left, *b = right;
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    int order = strcmp(function_name(stacks->profile, function_of(stacks, a->key)),
                       function_name(stacks->profile, function_of(stacks, b->key)));
    return order ?: COMPARE(a->id, b->id);
}

static bool has_siblings(const struct ordering *ordering, uint32_t id)
{
    return ordering->sizes[id] && ordering->sizes[id] + 1 < ordering->sizes[ordering->nodes[id].parent];
}

/* Groups the nodes that have siblings by parent, with a counting sort. `ends` is by parent. */
static struct sibling *group_siblings(const struct ordering *ordering, uint32_t *ends)
{
    for (uint32_t id = 1; id < ordering->count; id++)
        ends[ordering->nodes[id].parent + 1] += has_siblings(ordering, id);
    for (size_t id = 0; id < ordering->count; id++)
        ends[id + 1] += ends[id];
    struct sibling *siblings = XNEWVEC(struct sibling, ends[ordering->count]);
    for (uint32_t id = 1; id < ordering->count; id++) {
        uint32_t later = ordering->nodes[look_ahead(id, ordering->count, 4)].parent;
        __builtin_prefetch(&ordering->sizes[later]);
        __builtin_prefetch(&ends[later]);
        __builtin_prefetch(&siblings[ends[ordering->nodes[look_ahead(id, ordering->count, 2)].parent]], 1);
        if (has_siblings(ordering, id))
            siblings[ends[ordering->nodes[id].parent]++] =
                (struct sibling){ ordering->totals[id], id, ordering->nodes[id].key };
    }
    return siblings;
}

/* Returns how many nodes come between each node and its parent. */
static uint32_t *gaps_from_parents(const struct ordering *ordering)
{
    uint32_t *ends = xcalloc(ordering->count + 1, sizeof *ends);
    struct sibling *siblings = group_siblings(ordering, ends);
    uint32_t *gaps = xcalloc(ordering->count, sizeof *gaps);
    for (size_t parent = 0, at = 0; parent < ordering->count; parent++) {
        if (at < ends[parent]) {
            uint32_t later = siblings[look_ahead(at, ends[ordering->count], 1)].id;
            __builtin_prefetch(&ordering->sizes[later]);
            __builtin_prefetch(&gaps[later], 1);
            qsort_r(siblings + at, ends[parent] - at, sizeof *siblings, heaviest_first,
                    (void *)ordering->stacks);
        }
        for (uint32_t gap = 0; at < ends[parent]; gap += ordering->sizes[siblings[at++].id])
            gaps[siblings[at].id] = gap;
    }
    free(siblings);
    free(ends);
    return gaps;
}

/* Returns each node's place in the new order, and sets the count of stacks.nodes. */
static uint32_t *find_positions(struct stacks *stacks, const struct tree *tree, int64_t *totals)
{
    struct ordering ordering = { .stacks = stacks,
                                 .nodes = tree->nodes.items,
                                 .count = tree->nodes.count,
                                 .totals = totals,
                                 .sizes = xcalloc(tree->nodes.count, sizeof(uint32_t)) };
    for (size_t id = ordering.count; --id;) {
        uint32_t parent = ordering.nodes[id].parent;
        totals[parent] += totals[id];
        ordering.sizes[parent] += ordering.sizes[id] += totals[id] > 0;
    }
    stacks->nodes.count = ++ordering.sizes[0];
    uint32_t *positions = gaps_from_parents(&ordering);
    for (size_t id = 1; id < ordering.count; id++)
        positions[id] += positions[ordering.nodes[id].parent] + 1;
    free(ordering.sizes);
    return positions;
}

void stacks_order_nodes(struct stacks *stacks, struct tree *tree, int64_t *selves)
{
    int64_t *totals = selves;
    uint32_t *positions = find_positions(stacks, tree, totals);
    array_reserve(&stacks->nodes, stacks->nodes.count);
    struct stack_node *nodes = stacks->nodes.items;
    bool has_frames = stacks->granularity == PER_LINE || stacks->granularity == PER_ADDRESS;
    for (size_t id = 0; id < tree->nodes.count; id++) {
        const struct tree_node *from = &tree->nodes.items[id];
        size_t later = look_ahead(id, tree->nodes.count, 2);
        __builtin_prefetch(&positions[tree->nodes.items[later].parent]);
        __builtin_prefetch(&nodes[positions[later]], 1);
        if (totals[id] || !id)
            nodes[positions[id]] = (struct stack_node){ .parent = positions[from->parent],
                                                        .end = positions[id] + 1,
                                                        .function = function_of(stacks, from->key),
                                                        .frame = has_frames ? from->key : 0,
                                                        .self = totals[id],
                                                        .total = totals[id] };
    }
    for (size_t id = stacks->nodes.count; --id;) {
        struct stack_node *parent = &nodes[nodes[id].parent];
        parent->self -= nodes[id].total;
        parent->end = MAX(nodes[id].end, parent->end);
    }
    stacks->total = totals[0];
    for (size_t id = 1; stacks->node_of && id < stacks->profile->nodes.nodes.count; id++)
        stacks->node_of[id] = positions[stacks->node_of[id]];
    free(positions);
    free(totals);
    tree_free(tree);
}
