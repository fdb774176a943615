#include "report/exports/joint.h"

/* Adds the stacks to the tree, and says where each recorded one ends, unless it has no node in these. */
static void join(struct tree *tree, const struct stacks *stacks, uint32_t *node_of)
{
    const struct stack_node *nodes = stacks->nodes.items;
    uint32_t *joined = xcalloc(stacks->nodes.count, sizeof *joined);
    for (size_t id = 1; id < stacks->nodes.count; id++)
        joined[id] = tree_child(tree, joined[nodes[id].parent], nodes[id].frame);
    for (size_t id = 1; id < stacks->profile->nodes.nodes.count; id++)
        if (stacks->node_of[id])
            node_of[id] = joined[stacks->node_of[id]];
    free(joined);
}

/* The metrics of a mode are charged alike and have much the same stacks, so most need not be placed again. */
static void fill_new(struct stacks *stacks, const struct stacks *like, uint32_t *node_of)
{
    int64_t *values = stacks_sum_metric(stacks);
    bool has_new = false;
    for (size_t id = 1; id < stacks->profile->nodes.nodes.count; id++) {
        if (values[id] > 0 && (node_of[id] = like->node_of[id]))
            values[id] = 0;
        has_new |= values[id] > 0;
    }
    if (has_new)
        stacks_fill_with(stacks, like->granularity, values);
    else
        free(values);
}

/* `like` is an earlier one of the same mode, which has given its notes, or NULL. */
static void add_metric(struct stacks *stacks, const struct stacks *chosen, const struct stacks *like,
                       struct tree *tree)
{
    const struct query *query = chosen->query;
    const struct metric *metric = stacks->metric;
    uint32_t *node_of = xcalloc(chosen->profile->nodes.nodes.count, sizeof *node_of);
    struct error impossible; /* It was recorded, and the query has served already. */
    if (like && !query->rows) {
        stacks_select(stacks, chosen->profile, query, metric, &impossible);
        fill_new(stacks, like, node_of);
    } else {
        stacks_build(stacks, chosen->profile, query, metric, chosen->granularity, &impossible);
        stacks_keep_largest(stacks, query->rows);
    }
    if (stacks->node_of)
        join(tree, stacks, node_of);
    array_free(&stacks->nodes);
    free(stacks->node_of);
    stacks->node_of = node_of;
}

/* Lays the tree out depth first. Returns each node's place. */
static uint32_t *lay_out(const struct tree *tree, struct stacks *laid)
{
    size_t count = tree->nodes.count;
    const struct tree_node *nodes = tree->nodes.items;
    uint32_t *descendants = xcalloc(count, sizeof *descendants), *places = xcalloc(count, sizeof *places);
    for (size_t id = count; --id;)
        descendants[nodes[id].parent] += descendants[id] + 1;
    array_extend(&laid->nodes, count);
    laid->nodes.items[0].end = 1;
    for (size_t id = 1; id < count; id++) {
        uint32_t parent = places[nodes[id].parent], place = places[id] = laid->nodes.items[parent].end;
        laid->nodes.items[parent].end += descendants[id] + 1;
        laid->nodes.items[place] =
            (struct stack_node){ .parent = parent, .end = place + 1, .frame = nodes[id].key };
    }
    free(descendants);
    return places;
}

static void add_other_metrics(struct joint *joint, const struct stacks *chosen)
{
    struct stacks *first = &joint->metrics[0].stacks;
    size_t recorded = chosen->profile->nodes.nodes.count;
    struct tree tree;
    tree_init(&tree);
    memset(&first->nodes, 0, sizeof first->nodes);
    join(&tree, chosen, first->node_of = xcalloc(recorded, sizeof *first->node_of));
    for (size_t i = 1; i < joint->count; i++) {
        struct stacks *stacks = &joint->metrics[i].stacks;
        const struct joint_metric *like = joint->metrics;
        while (like->stacks.metric->modes != stacks->metric->modes)
            like++;
        add_metric(stacks, chosen, &like->stacks == stacks ? NULL : &like->stacks, &tree);
    }
    tree_drop_index(&tree);
    uint32_t *places = lay_out(&tree, first);
    for (size_t i = 0; i < joint->count; i++) {
        struct stacks *stacks = &joint->metrics[i].stacks;
        stacks->nodes = first->nodes;
        for (size_t id = 1; id < recorded; id++)
            stacks->node_of[id] = places[stacks->node_of[id]];
    }
    free(places);
    tree_free(&tree);
}

static void read_thread(struct joint_metric *metric)
{
    metric->next = 0;
    samples_next_thread(&metric->samples);
}

void joint_begin(struct joint *joint, const struct stacks *chosen)
{
    *joint = (struct joint){ .metrics[0].stacks = *chosen, .count = 1 };
    for (const struct metric *metric = metrics; metric->name; metric++)
        if (metric != chosen->metric && metric->modes & chosen->profile->modes)
            joint->metrics[joint->count++].stacks.metric = metric;
    if (joint->count > 1)
        add_other_metrics(joint, chosen);
    for (struct joint_metric *metric = joint->metrics; metric < joint->metrics + joint->count; metric++) {
        samples_begin(&metric->samples, &metric->stacks, false);
        read_thread(metric);
    }
}

bool joint_next(struct joint *joint)
{
    bool found = false;
    for (size_t i = 0; i < joint->count; i++) {
        const struct samples *samples = &joint->metrics[i].samples;
        joint->values[i] = 0;
        if (!samples->list.count)
            continue;
        const struct sample *sample = &samples->list.items[joint->metrics[i].next];
        int order = found ? COMPARE(samples->thread, joint->thread) ?: COMPARE(sample->timer, joint->timer) ?: COMPARE(sample->node, joint->node) : -1;
        if (order < 0) {
            for (size_t later = 0; later < i; later++)
                joint->values[later] = 0;
            joint->thread = samples->thread;
            joint->timer = sample->timer;
            joint->node = sample->node;
        }
        joint->values[i] = order <= 0 ? sample->value : 0;
        found = true;
    }
    for (size_t i = 0; i < joint->count; i++)
        if (joint->values[i] && ++joint->metrics[i].next == joint->metrics[i].samples.list.count)
            read_thread(&joint->metrics[i]);
    return found;
}

void joint_end(struct joint *joint)
{
    for (size_t i = 0; i < joint->count; i++) {
        samples_end(&joint->metrics[i].samples);
        if (i)
            selection_free(&joint->metrics[i].stacks.selection);
        if (joint->count > 1)
            free(joint->metrics[i].stacks.node_of);
    }
    if (joint->count > 1)
        array_free(&joint->metrics[0].stacks.nodes);
}
