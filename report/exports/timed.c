#include "report/exports/timed.h"

#include "common/base/sort.h"
#include "report/query/notes.h"

void timeline_begin(struct timeline *timeline, const struct stacks *stacks, uint64_t longest_ns)
{
    *timeline = (struct timeline){ .stacks = stacks, .longest_ns = longest_ns };
    notes_on_resolution(stacks);
    if (stacks_have_moments(stacks))
        timeline->more = stacks_next_timed(stacks, stacks->metric->column, &timeline->share);
    else
        samples_begin(&timeline->samples, stacks, true);
}

static void take_moments(struct timeline *timeline)
{
    struct timed_share *timed = &timeline->share;
    for (timeline->thread = timed->share.thread; timeline->more && timed->share.thread == timeline->thread;) {
        array_push(&timeline->list,
                   (struct timed){ timed->end_ns, timed->start_ns, timed->share.node, timed->share.value });
        timeline->more = stacks_next_timed(timeline->stacks, timeline->stacks->metric->column, timed);
    }
}

static void take_slices(struct timeline *timeline)
{
    const struct selection *selection = &timeline->stacks->selection;
    const struct slice whole = { selection->begin_ns, selection->end_ns, 0 };
    timeline->thread = timeline->samples.thread;
    array_each(sample, &timeline->samples.list) {
        struct slice slice = sample->slice ? timeline->stacks->profile->slices.items[sample->slice] : whole;
        array_push(&timeline->list, (struct timed){ MAX(slice.end_ns, slice.start_ns), slice.start_ns,
                                                    sample->node, sample->value });
    }
}

static uint64_t portion(uint64_t whole, uint64_t part, uint64_t parts)
{
    return (uint64_t)((unsigned __int128)whole * part / parts);
}

/* Neighbours that have the same stretch get a part of it each. They end within it. */
static void share_out(timed_list *list)
{
    for (size_t next = 0, end = 0; next < list->count;) {
        struct timed first = list->items[next];
        uint64_t length_ns = first.end_ns - first.start_ns - (first.end_ns > first.start_ns), total = 0,
                 passed = 0;
        for (; end < list->count && list->items[end].start_ns == first.start_ns &&
               list->items[end].end_ns == first.end_ns;
             end++)
            total += list->items[end].value;
        for (; next < end; next++) {
            list->items[next].start_ns = first.start_ns + portion(length_ns, passed, total);
            passed += list->items[next].value;
            list->items[next].end_ns = first.start_ns + portion(length_ns, passed, total);
        }
    }
}

static void cut_long_ones(timed_list *list, uint64_t longest_ns)
{
    for (size_t i = 0, count = list->count; i < count; i++) {
        struct timed whole = list->items[i];
        uint64_t length_ns = whole.end_ns - whole.start_ns,
                 parts = MIN(length_ns, (uint64_t)whole.value) / longest_ns;
        for (uint64_t part = 1; part < parts; part++) {
            struct timed timed = { whole.start_ns + portion(length_ns, part, parts), list->items[i].start_ns,
                                   whole.node, whole.value / (int64_t)parts };
            list->items[i].start_ns = timed.end_ns;
            list->items[i].value -= timed.value;
            array_push(list, timed);
        }
    }
}

bool timeline_next_thread(struct timeline *timeline)
{
    timeline->list.count = 0;
    if (timeline->more)
        take_moments(timeline);
    else if (timeline->samples.stacks && samples_next_thread(&timeline->samples))
        take_slices(timeline);
    share_out(&timeline->list);
    if (timeline->longest_ns)
        cut_long_ones(&timeline->list, timeline->longest_ns);
    array_sort_by_key(&timeline->list);
    return timeline->list.count;
}

void timeline_end(struct timeline *timeline)
{
    array_free(&timeline->list);
    samples_end(&timeline->samples);
}
