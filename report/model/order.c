#include "report/model/order.h"

struct ordering {
    const struct stacks *stacks;
    const struct tree_node *nodes;
    size_t count;
    int64_t *totals;
    uint32_t *sizes; /* Of each subtree, in nodes that have a cost. */
};

static uint32_t function_of(const struct stacks *stacks, uint32_t key)
{
    return stacks->grain == GRAIN_LINE ? stacks->profile->frames.items[key].function : key;
}

static int heaviest_first(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct stacks *stacks = ordering->stacks;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(ordering->totals[b], ordering->totals[a])
               ?: strcmp(function_name(stacks->profile, function_of(stacks, ordering->nodes[a].key)),
                         function_name(stacks->profile, function_of(stacks, ordering->nodes[b].key)))
                      ?: COMPARE(a, b);
}

/* Returns how far each node comes after its parent. Only those that have siblings need sorting. */
static uint32_t *offsets_from_parents(struct ordering *ordering)
{
    uint32_t *offsets = xcalloc(ordering->count, sizeof *offsets);
    id_list with_siblings = { 0 };
    for (uint32_t id = 1; id < ordering->count; id++) {
        if (ordering->sizes[id] && ordering->sizes[id] + 1 < ordering->sizes[ordering->nodes[id].parent])
            array_push(&with_siblings, id);
        offsets[id] = 1;
    }
    if (with_siblings.count)
        qsort_r(with_siblings.items, with_siblings.count, sizeof(uint32_t), heaviest_first, ordering);
    uint32_t *taken = xcalloc(ordering->count, sizeof *taken);
    array_each(id, &with_siblings) {
        uint32_t parent = ordering->nodes[*id].parent;
        offsets[*id] += taken[parent];
        taken[parent] += ordering->sizes[*id];
    }
    free(taken);
    array_free(&with_siblings);
    return offsets;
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
    uint32_t *positions = offsets_from_parents(&ordering);
    for (size_t id = 1; id < ordering.count; id++)
        positions[id] += positions[ordering.nodes[id].parent];
    free(ordering.sizes);
    return positions;
}

void order_nodes(struct stacks *stacks, struct tree *tree, int64_t *selves)
{
    int64_t *totals = selves;
    uint32_t *positions = find_positions(stacks, tree, totals);
    array_reserve(&stacks->nodes, stacks->nodes.count);
    struct stack_node *nodes = stacks->nodes.items;
    for (size_t id = 0; id < tree->nodes.count; id++) {
        const struct tree_node *from = &tree->nodes.items[id];
        if (totals[id] || !id)
            nodes[positions[id]] = (struct stack_node){ .parent = positions[from->parent],
                                                        .end = positions[id] + 1,
                                                        .function = function_of(stacks, from->key),
                                                        .frame = stacks->grain == GRAIN_LINE ? from->key : 0,
                                                        .self = totals[id],
                                                        .total = totals[id] };
    }
    for (size_t id = stacks->nodes.count; --id;) {
        struct stack_node *parent = &nodes[nodes[id].parent];
        parent->self -= nodes[id].total;
        parent->end = nodes[id].end > parent->end ? nodes[id].end : parent->end;
    }
    stacks->total = totals[0];
    for (size_t id = 1; stacks->node_of && id < stacks->profile->nodes.nodes.count; id++)
        stacks->node_of[id] = positions[stacks->node_of[id]];
    free(positions);
    free(totals);
    tree_free(tree);
}
