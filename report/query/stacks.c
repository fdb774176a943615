#include "report/query/stacks.h"

#include "common/base/system.h"
#include "report/names/charge.h"
#include "report/names/wrappers.h"
#include "report/query/notes.h"
#include "report/query/sites.h"

enum {
    /* Of a function or a frame, and, for the first two, of any stack through it. */
    MARK_FOCUSED = 1 << 0,
    MARK_IGNORED = 1 << 1,
    MARK_HIDDEN = 1 << 2,
    MARK_KNOWN = 1 << 7, /* The function has been matched. */
};

/* What the walk needs of a frame, close together. */
struct step {
    uint32_t key; /* In the new tree: the frame, or its function. 0: not worked out yet. */
    uint8_t marks, rank;
    bool restarts; /* A second stack begins after it. */
};

/* A recorded stack's place in the new tree. */
struct place {
    uint32_t node, charged;
    uint8_t marks, rank; /* The rank is the charged frame's. */
};

struct builder {
    struct stacks *stacks;
    struct tree tree;
    bool folds_recursion, has_sites;
    bool is_flat;       /* A place then has the node of its first frame, and the charged frame's key. */
    struct step *steps; /* By frame. */
    uint8_t *marks;     /* By function. */
};

static uint8_t function_marks(struct builder *builder, uint32_t function)
{
    const struct query *query = builder->stacks->query;
    if (!builder->marks[function]) {
        const char *name = function_name(builder->stacks->profile, function);
        builder->marks[function] = MARK_KNOWN | (patterns_match(&query->focus, name) ? MARK_FOCUSED : 0) |
                                   (patterns_match(&query->ignore, name) ? MARK_IGNORED : 0) |
                                   (patterns_match(&query->hide, name) ? MARK_HIDDEN : 0);
    }
    return builder->marks[function];
}

static void work_out_step(struct builder *builder, uint32_t id)
{
    const struct stacks *stacks = builder->stacks;
    const struct frame *frame = &stacks->profile->frames.items[id];
    builder->steps[id] = (struct step){
        .key = stacks->granularity == PER_LINE ? id : frame->function,
        .marks = function_marks(builder, frame->function),
        .rank = charge_rank(stacks->profile, frame, stacks->metric->charge, stacks->query->own,
                            stacks->query->raw),
        .restarts = frame->function == marker_function(MARKER_RELEASED_BY),
    };
}

ALWAYS_INLINE struct place descend(struct builder *builder, struct place place,
                                   const struct location *location)
{
    const uint32_t *frames = builder->stacks->profile->chains.items + location->first;
    uint32_t caller = place.node;
    for (uint32_t i = 0; i < location->count; i++) {
        const struct step *step = &builder->steps[frames[i]];
        if (!step->key)
            work_out_step(builder, frames[i]);
        place.marks |= step->marks;
        if (step->marks & MARK_HIDDEN)
            continue;
        if (builder->has_sites)
            place.node =
                tree_child(&builder->tree, step->restarts ? place.charged : caller, site_at(location, i));
        else if (builder->is_flat
                     ? !place.node
                     : !builder->folds_recursion || builder->tree.nodes.items[place.node].key != step->key)
            place.node = tree_child(&builder->tree, step->restarts ? place.charged : place.node, step->key);
        if (step->restarts || (step->rank && step->rank >= place.rank)) {
            place.charged = builder->is_flat ? step->key : place.node;
            place.rank = step->restarts ? 0 : step->rank;
        }
    }
    return place;
}

/* The place of a recorded stack, with its wrappers' caller charged, unless that is less the user's own. */
static struct place unwrap(struct builder *builder, const struct place *places, uint32_t id)
{
    const struct profile *profile = builder->stacks->profile;
    struct wrapped wrapped = wrappers_find(profile, id);
    if (!wrapped.node)
        return places[id];
    const struct tree_node *node = &profile->nodes.nodes.items[wrapped.node];
    struct location kept = { .first = profile->locations.items[node->key].first, .count = wrapped.kept };
    struct place caller = descend(builder, places[node->parent], &kept);
    return caller.rank >= places[id].rank ? caller : places[id];
}

static uint32_t marker_key(const struct stacks *stacks, unsigned marker)
{
    struct frame frame = { .file = stacks->profile->frames.items[0].file,
                           .function = marker_function(marker) };
    return stacks->granularity == PER_LINE ? profile_frame(stacks->profile, &frame) : frame.function;
}

/* Fills node_of with nodes of the builder's tree, for each recorded stack that has a value and is kept. */
static void place_stacks(struct builder *builder, const int64_t *values)
{
    struct stacks *stacks = builder->stacks;
    const struct tree_node *recorded = stacks->profile->nodes.nodes.items;
    size_t count = stacks->profile->nodes.nodes.count;
    bool *needed = xcalloc(count, sizeof *needed);
    for (size_t id = count; --id;)
        if ((needed[id] |= values[id] > 0))
            needed[recorded[id].parent] = true;

    uint8_t wanted = stacks->query->focus.count ? MARK_FOCUSED : 0;
    struct place *places = xcalloc(count, sizeof *places);
    for (size_t id = 1; id < count; id++) {
        __builtin_prefetch(&places[recorded[look_ahead(id, count, 3)].parent]);
        uint32_t soon = places[recorded[look_ahead(id, count, 2)].parent].node;
        __builtin_prefetch(&builder->tree.first_children.items[soon]);
        __builtin_prefetch(&builder->tree.nodes.items[soon]);
        if (!needed[id])
            continue;
        struct place place = places[id] = descend(builder, places[recorded[id].parent],
                                                  &stacks->profile->locations.items[recorded[id].key]);
        if ((place.marks & (MARK_FOCUSED | MARK_IGNORED)) != wanted || values[id] <= 0)
            continue;
        if (stacks->metric->charge == CHARGE_ALLOCATION && !stacks->query->raw)
            place = unwrap(builder, places, id);
        if (!place.charged)
            stacks->node_of[id] = tree_child(&builder->tree, 0, marker_key(stacks, MARKER_HIDDEN));
        else
            stacks->node_of[id] =
                builder->is_flat ? tree_child(&builder->tree, place.node, place.charged) : place.charged;
    }
    free(places);
    free(needed);
}

static void choose_peak(struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    bool *has_threads = xcalloc(profile->processes.count, sizeof *has_threads);
    for (size_t id = 1; id < profile->threads.count; id++)
        has_threads[profile->threads.items[id].process] |= stacks->selection.threads[id];
    stacks->peak = peaks_choose(profile, stacks->metric->column, stacks_space(stacks), has_threads);
    for (size_t id = 0; id < profile->processes.count; id++)
        stacks->selection.processes[id] &= has_threads[id];
    selection_trim_threads(&stacks->selection, profile);
    free(has_threads);
}

void stacks_fill_with(struct stacks *stacks, enum granularity granularity, int64_t *values)
{
    struct profile *profile = stacks->profile;
    array_free(&stacks->nodes);
    free(stacks->node_of);
    stacks->shrunk = 0;
    stacks->granularity = granularity;

    size_t count = profile->nodes.nodes.count;
    struct builder builder = { .stacks = stacks,
                               .folds_recursion = granularity == PER_CALLER && !stacks->query->raw,
                               .has_sites = granularity == PER_ADDRESS,
                               .steps = xcalloc(profile->frames.count, sizeof *builder.steps),
                               .marks = xcalloc(profile->functions.count, sizeof *builder.marks) };
    builder.is_flat = granularity == PER_CHARGED;
    tree_init(&builder.tree);
    stacks->node_of = xcalloc(count, sizeof *stacks->node_of);
    place_stacks(&builder, values);
    tree_drop_index(&builder.tree);
    free(builder.steps);
    free(builder.marks);

    int64_t *selves = xcalloc(builder.tree.nodes.count, sizeof *selves);
    for (size_t id = 1; id < count; id++) {
        if (stacks->node_of[id])
            selves[stacks->node_of[id]] += values[id];
        else if (values[id] < 0)
            stacks->shrunk -= values[id];
    }
    free(values);
    stacks_order_nodes(stacks, &builder.tree, selves);
}

int64_t *stacks_sum_metric(struct stacks *stacks)
{
    if (metric_is_peak(stacks->metric))
        choose_peak(stacks);
    return stacks_sum_recorded(stacks, stacks->metric->column);
}

void stacks_fill(struct stacks *stacks, enum granularity granularity)
{
    const struct profile *profile = stacks->profile;
    stacks_fill_with(stacks, granularity, stacks_sum_metric(stacks));
    stacks->estimated = stacks->metric->charge == CHARGE_WAIT && stacks_sum_estimates(stacks);
    for (size_t id = 1; id < profile->processes.count; id++)
        stacks->estimated |= stacks->metric->charge == CHARGE_ALLOCATION &&
                             stacks->query->space == SPACE_HEAP && stacks->selection.processes[id] &&
                             profile->recordings.items[profile->processes.items[id].recording].sample_bytes;
}

bool stacks_select(struct stacks *stacks, struct profile *profile, const struct query *query,
                   const struct metric *metric, struct error *err)
{
    *stacks = (struct stacks){ .profile = profile, .query = query, .metric = metric };
    if (profile->modes && !(metric->modes & profile->modes))
        return error_set(err, "%s has no metric %s: that needs `ringprof record -m %s`",
                         profile->recordings.items[1].path, metric->name, metric_mode(metric));
    struct selection *selection = &stacks->selection;
    bool ok = selection_make(selection, profile, query, err);
    if (stacks_have_moments(stacks) && (query->from_ns || query->to_ns)) {
        selection->end_ns = MIN(selection->to_ns, profile->end_ns);
        selection->begin_ns = MIN(MAX(selection->from_ns, profile->begin_ns), selection->end_ns);
    }
    return ok;
}

bool stacks_build(struct stacks *stacks, struct profile *profile, const struct query *query,
                  const struct metric *metric, enum granularity granularity, struct error *err)
{
    if (!stacks_select(stacks, profile, query, metric, err))
        return false;
    stacks_fill(stacks, granularity);
    notes_on_stacks(stacks);
    notes_on_missing_names(stacks);
    return true;
}

void stacks_free(struct stacks *stacks)
{
    selection_free(&stacks->selection);
    array_free(&stacks->nodes);
    free(stacks->node_of);
}

struct weighed {
    int64_t self;
    uint32_t node;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct weighed *a = left, *b = right;
    return COMPARE(b->self, a->self) ?: COMPARE(a->node, b->node);
}

void stacks_keep_largest(struct stacks *stacks, size_t count)
{
    ARRAY(struct weighed) ranked = { 0 };
    for (uint32_t id = 1; count && id < stacks->nodes.count; id++)
        if (stacks->nodes.items[id].self)
            array_push(&ranked, (struct weighed){ stacks->nodes.items[id].self, id });
    if (ranked.count > count) {
        array_sort(&ranked, heaviest_first);
        struct tree tree;
        tree_init(&tree);
        for (const struct stack_node *node = stacks->nodes.items + 1;
             node < stacks->nodes.items + stacks->nodes.count; node++)
            tree_append(&tree, node->parent, node->frame ?: node->function);
        uint32_t other = tree_append(&tree, 0, marker_key(stacks, MARKER_OTHER));
        int64_t *selves = xcalloc(tree.nodes.count, sizeof *selves);
        for (size_t i = 0; i < ranked.count; i++)
            selves[i < count ? ranked.items[i].node : other] += ranked.items[i].self;
        for (size_t id = 1; id < stacks->profile->nodes.nodes.count; id++)
            if (stacks->node_of[id] && !selves[stacks->node_of[id]])
                stacks->node_of[id] = other;
        array_free(&stacks->nodes);
        stacks_order_nodes(stacks, &tree, selves);
    }
    array_free(&ranked);
}
