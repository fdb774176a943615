#include "report/query/spans.h"

#include <sys/param.h>

void timing_walk_start(struct timing_walk *walk, const timing_list *places)
{
    struct timing_links *links = xcalloc(places->count, sizeof *links);
    for (uint32_t place = places->count; --place;) {
        links[place].sibling = links[places->items[place].parent].first_child;
        links[places->items[place].parent].first_child = place;
    }
    *walk = (struct timing_walk){ .depth = -1, .places = places, .links = links };
}

bool timing_walk_step(struct timing_walk *walk)
{
    const struct timing_links *links = &walk->links[walk->place];
    uint32_t next = walk->is_leaving ? links->sibling : links->first_child;
    if (next) {
        walk->place = next;
        walk->depth += !walk->is_leaving;
    } else if (walk->is_leaving) {
        walk->place = walk->places->items[walk->place].parent;
        walk->depth--;
    }
    walk->is_leaving = !next;
    if (!walk->place)
        free(walk->links);
    return walk->place;
}

/* For each place, whether no ancestor has its name. The caller frees the result. */
static bool *find_outermost(const timing_list *places, const uint32_t *name_ids, size_t name_count)
{
    bool *outermost = xcalloc(places->count, sizeof *outermost);
    uint32_t *open = xcalloc(name_count, sizeof *open);
    outermost[0] = true;
    struct timing_walk walk;
    for (timing_walk_start(&walk, places); timing_walk_step(&walk);)
        if (walk.is_leaving)
            open[name_ids[walk.place]]--;
        else
            outermost[walk.place] = !open[name_ids[walk.place]]++;
    free(open);
    return outermost;
}

/* For each place. The caller frees the result. */
static uint32_t *number_names(struct timings *timings)
{
    struct idmap ids = { 0 };
    uint32_t *name_ids = xcalloc(timings->places.count, sizeof *name_ids);
    for (uint32_t id = 1; id < timings->names.count; id++)
        *idmap_at(&ids, 0, (uintptr_t)timings->names.items[id].name) = id;
    for (size_t place = 1; place < timings->places.count; place++) {
        uint32_t *id = idmap_at(&ids, 0, (uintptr_t)timings->places.items[place].name);
        if (!*id) {
            *id = timings->names.count;
            array_push(&timings->names, (struct timing){ .name = timings->places.items[place].name });
        }
        name_ids[place] = *id;
    }
    idmap_free(&ids);
    return name_ids;
}

static int by_place_and_thread(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return COMPARE(a->place, b->place) ?: COMPARE(a->thread, b->thread);
}

static void add_spans(timing_list *timings, span_list *spans)
{
    array_sort(spans, by_place_and_thread);
    int64_t thread_ns = 0;
    array_each(span, spans) {
        struct timing *timing = &timings->items[span->place];
        bool goes_on = span != spans->items && by_place_and_thread(span - 1, span) == 0;
        thread_ns = (goes_on ? thread_ns : 0) + span->inclusive_ns;
        timing->own_ns += span->inclusive_ns;
        timing->wall_ns = MAX(timing->wall_ns, thread_ns);
        timing->is_used = true;
    }
}

static void add_up_places(timing_list *places)
{
    for (size_t id = places->count; id--;) {
        struct timing *place = &places->items[id], *parent = &places->items[place->parent];
        place->user_ns += place->self_ns;
        if (!id)
            break;
        parent->user_ns += place->user_ns;
        parent->allocated_bytes += place->allocated_bytes;
        parent->is_used |= place->is_used;
        if (!parent->own_ns) /* The filters have left only its workers. */
            parent->wall_ns = MAX(parent->wall_ns, place->wall_ns);
    }
}

static void add_up_names(struct timings *timings, span_list *spans)
{
    uint32_t *name_ids = number_names(timings);
    bool *outermost = find_outermost(&timings->places, name_ids, timings->names.count);
    size_t kept = 0;
    array_each(span, spans)
        if (outermost[span->place])
            spans->items[kept++] = (struct span){ span->thread, name_ids[span->place], span->inclusive_ns };
    spans->count = kept;
    add_spans(&timings->names, spans);

    for (size_t id = 0; id < timings->places.count; id++) {
        const struct timing *place = &timings->places.items[id];
        struct timing *name = &timings->names.items[name_ids[id]];
        name->is_used |= place->is_used;
        name->self_ns += place->self_ns;
        if (outermost[id]) {
            name->user_ns += place->user_ns;
            name->allocated_bytes += place->allocated_bytes;
            name->wall_ns = MAX(name->wall_ns, place->wall_ns);
        }
        timing_note_resident(name, place->stopped_ns, place->resident_bytes);
    }
    free(outermost);
    free(name_ids);
}

bool timings_build(struct timings *timings, struct profile *profile, const struct query *query,
                   struct error *err)
{
    *timings = (struct timings){ .has_allocations = profile->modes & MODE_ALLOCATIONS };
    array_extend(&timings->places, 1);
    array_extend(&timings->names, 1);
    span_list spans = { 0 };
    bool ok = query->categories.count ? spans_from_samples(timings, &spans, profile, query, err)
                                      : spans_from_timers(timings, &spans, profile, query, err);
    if (ok) {
        add_spans(&timings->places, &spans);
        add_up_places(&timings->places);
        add_up_names(timings, &spans);
    }
    array_free(&spans);
    return ok;
}

void timings_free(struct timings *timings)
{
    array_free(&timings->places);
    array_free(&timings->names);
}

static int longest_first(const void *left, const void *right)
{
    const struct timing *a = left, *b = right;
    return COMPARE(b->wall_ns, a->wall_ns) ?: strcmp(a->name, b->name);
}

timing_list timings_rank(const timing_list *all)
{
    timing_list ranked = { 0 };
    for (size_t id = 1; id < all->count; id++)
        if (all->items[id].is_used)
            array_push(&ranked, all->items[id]);
    array_sort(&ranked, longest_first);
    return ranked;
}
