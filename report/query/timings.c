#include "report/query/spans.h"

static void order_places(struct timings *timings)
{
    struct timing *places = timings->places.items;
    size_t count = timings->places.count;
    for (size_t id = count; --id;)
        places[places[id].parent].descendants += places[id].descendants + 1;
    uint32_t *last = xcalloc(count, sizeof *last); /* By place: where in the order its subtree ends so far. */
    timings->order = xcalloc(count, sizeof *timings->order);
    for (uint32_t id = 1; id < count; id++) {
        uint32_t parent = places[id].parent;
        last[id] = last[parent] + 1;
        last[parent] = last[id] + places[id].descendants;
        timings->order[last[id]] = id;
        places[id].depth = parent ? places[parent].depth + 1 : 0;
    }
    free(last);
}

static void find_outermost(struct timings *timings)
{
    uint32_t *running_until = xcalloc(timings->names.count, sizeof *running_until);
    for (uint32_t i = 0; i < timings->places.count; i++) {
        struct timing *place = &timings->places.items[timings->order[i]];
        if ((place->is_outermost = i >= running_until[place->name_id]))
            running_until[place->name_id] = i + 1 + place->descendants;
    }
    free(running_until);
}

static void number_names(struct timings *timings)
{
    struct idmap ids = { 0 };
    for (uint32_t id = 1; id < timings->names.count; id++)
        *idmap_at(&ids, 0, (uintptr_t)timings->names.items[id].name) = id;
    for (size_t place = 1; place < timings->places.count; place++) {
        uint32_t *id = idmap_at(&ids, 0, (uintptr_t)timings->places.items[place].name);
        if (!*id) {
            *id = timings->names.count;
            array_push(&timings->names, (struct timing){ .name = timings->places.items[place].name });
        }
        timings->places.items[place].name_id = *id;
    }
    idmap_free(&ids);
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
    number_names(timings);
    find_outermost(timings);
    const struct timing *places = timings->places.items;
    size_t kept = 0;
    array_each(span, spans)
        if (places[span->place].is_outermost)
            spans->items[kept++] =
                (struct span){ span->thread, places[span->place].name_id, span->inclusive_ns };
    spans->count = kept;
    add_spans(&timings->names, spans);

    array_each(place, &timings->places) {
        struct timing *name = &timings->names.items[place->name_id];
        name->is_used |= place->is_used;
        name->self_ns += place->self_ns;
        if (place->is_outermost) {
            name->user_ns += place->user_ns;
            name->allocated_bytes += place->allocated_bytes;
            name->wall_ns = MAX(name->wall_ns, place->wall_ns);
        }
        timing_note_resident(name, place->stopped_ns, place->resident_bytes);
    }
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
        order_places(timings);
        add_up_names(timings, &spans);
    }
    array_free(&spans);
    return ok;
}

void timings_free(struct timings *timings)
{
    array_free(&timings->places);
    array_free(&timings->names);
    free(timings->order);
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
