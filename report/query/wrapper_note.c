#include "report/query/wrapper_note.h"

#include "report/names/charge.h"
#include "report/names/wrappers.h"

enum { WRAPPERS_NAMED = 5 };

struct weight {
    int64_t value;
    uint32_t function;
    uint32_t stack; /* The latest that was added: one may pass through a function twice. */
};

static int heaviest_first(const void *left, const void *right)
{
    const struct weight *a = left, *b = right;
    return COMPARE(b->value, a->value) ?: COMPARE(a->function, b->function);
}

/* Nobody expects a row for the standard library's. 0 for those. */
static uint32_t wrapper_at(const struct profile *profile, const struct location *location, uint32_t index)
{
    uint32_t function = location_frame(profile, location, location->count - 1 - index)->function;
    return profile->functions.items[function].origins & (ORIGIN_STANDARD | ORIGIN_HEADER) ? 0 : function;
}

static bool has_wrappers(const struct profile *profile)
{
    array_each(location, &profile->locations)
        for (uint32_t i = 0; i < location->wrappers; i++)
            if (wrapper_at(profile, location, i))
                return true;
    return false;
}

static void weigh_stack(const struct stacks *stacks, uint32_t stack, int64_t value, struct weight *weights)
{
    const struct profile *profile = stacks->profile;
    const struct tree_node *nodes = profile->nodes.nodes.items;
    uint32_t outermost = wrappers_find(profile, stack).node;
    uint32_t charged = stacks->nodes.items[stacks->node_of[stack]].function;
    for (uint32_t id = stack; outermost && id != nodes[outermost].parent; id = nodes[id].parent) {
        const struct location *location = &profile->locations.items[nodes[id].key];
        for (uint32_t i = 0; i < location->wrappers; i++) {
            uint32_t function = wrapper_at(profile, location, i);
            if (function && function != charged && weights[function].stack != stack)
                weights[function] = (struct weight){ weights[function].value + value, function, stack };
        }
    }
}

void note_wrappers(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    if (stacks->metric->charge != CHARGE_ALLOCATION || stacks->query->raw || !has_wrappers(profile))
        return;
    ARRAY(struct weight) weights = { 0 };
    weights.count = profile->functions.count;
    weights.items = xcalloc(weights.count, sizeof *weights.items);
    int64_t *values = stacks_sum_recorded(stacks, stacks->metric->column);
    for (uint32_t id = 1; id < profile->nodes.nodes.count; id++)
        if (stacks->node_of[id])
            weigh_stack(stacks, id, values[id], weights.items);
    free(values);
    array_filter(weight, &weights, weight->value > 0);
    array_sort(&weights, heaviest_first);

    const char *list = "";
    for (size_t i = 0; i < MIN(weights.count, WRAPPERS_NAMED); i++)
        list = profile_format(profile, "%s%s%s", list, i ? ", " : "",
                              function_name(profile, weights.items[i].function));
    if (weights.count > WRAPPERS_NAMED)
        list = profile_format(profile, "%s and %zu more", list, weights.count - WRAPPERS_NAMED);
    if (weights.count)
        profile_note(profile, "the allocator's wrappers are charged to their callers (--raw keeps them): %s",
                     list);
    array_free(&weights);
}
