#include "report/views/parts.h"
#include "report/views/views.h"

enum {
    CALLERS_FUNCTIONS = 10,
    CALLERS_DEPTH = 6,
    CALLERS_LEAST_SHARE = 20, /* Of the function whose callers they are. */
};

/* A stack on its way from the function of interest out to its callers. */
struct climber {
    uint32_t node, place; /* In the stacks, and in the tree of callers. */
    int64_t value, least;
};

typedef ARRAY(struct climber) climber_list;

/* Each stack starts at its innermost function that --focus matches, or else at its end. */
static void find_starts(const struct stacks *stacks, climber_list *climbers)
{
    const struct profile *profile = stacks->profile;
    bool *focused = xcalloc(profile->functions.count, sizeof *focused);
    for (uint32_t id = 1; id < profile->functions.count; id++)
        focused[id] = patterns_match(&stacks->query->focus, function_name(profile, id));
    uint32_t *starts = xcalloc(stacks->nodes.count, sizeof *starts);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        const struct stack_node *node = &stacks->nodes.items[id];
        starts[id] = focused[node->function] ? id : starts[node->parent];
        if (node->self)
            array_push(climbers, (struct climber){ .node = starts[id] ?: id, .value = node->self });
    }
    free(starts);
    free(focused);
}

/* Level by level, so that only the branches that will be shown are followed. */
static struct stacks invert(const struct stacks *stacks)
{
    climber_list climbers = { 0 };
    find_starts(stacks, &climbers);
    struct tree tree;
    tree_init(&tree);
    ARRAY(int64_t) totals = { 0 }, selves = { 0 };
    array_push(&totals, 0);
    array_push(&selves, 0);
    for (int depth = 0; climbers.count; depth++) {
        array_each(climber, &climbers) {
            climber->place = tree_child(&tree, climber->place, stacks->nodes.items[climber->node].function);
            array_extend(&totals, tree.nodes.count);
            totals.items[climber->place] += climber->value;
        }
        array_extend(&selves, tree.nodes.count);
        size_t kept = 0;
        array_each(climber, &climbers) {
            int64_t total = totals.items[climber->place];
            climber->least = depth ? climber->least : total / CALLERS_LEAST_SHARE;
            climber->node =
                is_entry_point(stacks, climber->node) ? 0 : stacks->nodes.items[climber->node].parent;
            if (climber->node && depth < CALLERS_DEPTH && total >= climber->least)
                climbers.items[kept++] = *climber;
            else
                selves.items[climber->place] += climber->value;
        }
        climbers.count = kept;
    }
    array_free(&climbers);
    array_free(&totals);
    struct stacks inverted = { .profile = stacks->profile,
                               .query = stacks->query,
                               .metric = stacks->metric,
                               .estimated = stacks->estimated };
    stacks_order_nodes(&inverted, &tree, selves.items);
    return inverted;
}

void callers_show(const struct stacks *stacks, FILE *out)
{
    struct stacks tree = invert(stacks);
    bool *shown = xcalloc(tree.nodes.count, sizeof *shown);
    size_t left = rows_limit(stacks->query, CALLERS_FUNCTIONS);
    stacks_each_child(function, &tree, 0) {
        const struct stack_node *node = &tree.nodes.items[function];
        if (!left-- || (!stacks->query->rows && function > 1 && node->total < tree.total / LEAST_SHARE))
            break;
        for (uint32_t id = function; id < node->end; id++)
            shown[id] = tree.nodes.items[id].total >= node->total / CALLERS_LEAST_SHARE;
    }
    branches_draw(&tree, shown, tree.total / LEAST_SHARE, BRANCHES_CALLERS, out);
    free(shown);
    stacks_free(&tree);
}
