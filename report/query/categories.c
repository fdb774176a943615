/* categories.c: timings from samples, as if each matching function ran a timer. */
#include "common/format/timer_tree.h"
#include "report/query/spans.h"

/* An id in timings.names, or 0. The first that matches has it. */
static uint32_t categorize(const category_list *categories, const char *function)
{
    for (size_t i = 0; i < categories->count; i++)
        if (patterns_match(&categories->items[i].patterns, function))
            return i + 1;
    return 0;
}

/* The place of each node. The caller frees the result. */
static uint32_t *place_nodes(struct timings *timings, struct timer_tree *tree, const struct stacks *stacks)
{
    uint32_t *places = xcalloc(stacks->nodes.count, sizeof *places);
    uint32_t *known = xcalloc(stacks->profile->functions.count, sizeof *known); /* Categories, plus one. */
    for (uint32_t node = 1; node < stacks->nodes.count; node++) {
        uint32_t function = stacks->nodes.items[node].function,
                 outer = places[stacks->nodes.items[node].parent];
        if (!known[function])
            known[function] = categorize(&stacks->query->categories, stacks_name(stacks, node)) + 1;
        places[node] = known[function] > 1 ? timer_tree_enter(tree, outer, known[function] - 1) : outer;
    }
    free(known);
    while (timings->places.count < tree->places.count) {
        const struct timer_place *place = &tree->places.items[timings->places.count];
        array_push(&timings->places, (struct timing){ .name = timings->names.items[place->name].name,
                                                      .parent = place->parent });
    }
    return places;
}

static void end_thread(span_list *spans, const struct timings *timings, uint32_t thread,
                       int64_t *inclusive_ns)
{
    for (uint32_t place = timings->places.count; place--; inclusive_ns[place] = 0) {
        if (inclusive_ns[place])
            array_push(spans, (struct span){ thread, place, inclusive_ns[place] });
        inclusive_ns[timings->places.items[place].parent] += inclusive_ns[place];
    }
}

static void add_time(struct timings *timings, span_list *spans, struct timer_tree *tree,
                     const struct stacks *stacks)
{
    uint32_t *places = place_nodes(timings, tree, stacks);
    const struct profile *profile = stacks->profile;
    struct idmap sizes = { 0 }; /* In profile.memory, plus one, by slice and process. */
    for (size_t i = 0; i < profile->memory.count; i++)
        *idmap_at(&sizes, profile->memory.items[i].slice, profile->memory.items[i].process) = i + 1;

    int64_t *inclusive_ns = xcalloc(timings->places.count, sizeof *inclusive_ns);
    struct share share = { 0 };
    for (bool more = stacks_next_share(stacks, stacks->metric->column, &share); more;) {
        uint32_t thread = share.thread, place = places[share.node];
        timings->places.items[place].self_ns += share.value;
        inclusive_ns[place] += share.value;
        uint32_t size = idmap_get(&sizes, share.slice, profile->threads.items[thread].process);
        for (bool is_last = !size; !is_last; place = timings->places.items[place].parent) {
            timing_note_resident(&timings->places.items[place], profile->slices.items[share.slice].end_ns,
                                 profile->memory.items[size - 1].resident_bytes);
            is_last = !place;
        }
        more = stacks_next_share(stacks, stacks->metric->column, &share);
        if (!more || share.thread != thread)
            end_thread(spans, timings, thread, inclusive_ns);
    }
    free(inclusive_ns);
    free(places);
    idmap_free(&sizes);
}

static bool add_bytes(struct timings *timings, struct timer_tree *tree, struct profile *profile,
                      const struct query *query, struct error *err)
{
    struct stacks stacks;
    bool ok = stacks_build(&stacks, profile, query, metric_of(COLUMN_BYTES), PER_FUNCTION, err);
    uint32_t *places = ok ? place_nodes(timings, tree, &stacks) : NULL;
    for (size_t node = 0; ok && node < stacks.nodes.count; node++)
        timings->places.items[places[node]].allocated_bytes += stacks.nodes.items[node].self;
    free(places);
    stacks_free(&stacks);
    return ok;
}

static const struct metric *first_time_metric(uint32_t modes)
{
    for (const struct metric *metric = NULL; (metric = metric_next_default(modes, metric));)
        if (metric->unit == UNIT_NANOSECONDS)
            return metric;
    return metrics;
}

bool spans_from_samples(struct timings *timings, span_list *spans, struct profile *profile,
                        const struct query *query, struct error *err)
{
    const struct metric *metric = query->metric ?: first_time_metric(profile->modes);
    if (metric->unit != UNIT_NANOSECONDS)
        return error_set(err, "--category divides time, not %s; --view stats shows allocated bytes beside it",
                         metric->title);
    array_each(category, &query->categories)
        array_push(&timings->names, (struct timing){ .name = profile_string(profile, category->name) });

    struct timer_tree tree = { 0 };
    struct stacks stacks;
    bool ok = stacks_build(&stacks, profile, query, metric, PER_FUNCTION, err);
    if (ok)
        add_time(timings, spans, &tree, &stacks);
    stacks_free(&stacks);
    for (size_t id = 1; ok && id < timings->names.count; id++) {
        bool is_found = false;
        array_each(place, &tree.places)
            is_found |= place->name == id;
        if (!is_found)
            profile_note(profile, "no sampled function is in the category %s", timings->names.items[id].name);
    }
    ok = ok && (!timings->has_allocations || add_bytes(timings, &tree, profile, query, err));
    timer_tree_free(&tree);
    return ok;
}
