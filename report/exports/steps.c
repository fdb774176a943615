#include "report/exports/steps.h"

enum {
    LEAST_STEP_NS = 5000000, /* More than a tick. */
    FEWEST_STEPS = 50,
    MOST_STEPS = 1000,
    MOST_GROUPS = 20000,   /* Of one thread's costs in one step. */
    MOST_SAMPLES = 200000, /* With more, slices have much to add up, and steps are no finer than they. */
};

struct steps steps_choose(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    const struct selection *selection = &stacks->selection;
    if (!profile->has_moments || selection->end_ns <= selection->begin_ns)
        return (struct steps){ 0 };
    size_t threads = 0;
    uint32_t last = 0;
    array_each(run, &profile->runs)
        if (run->moment_count && run->thread != last && selection->threads[last = run->thread])
            threads++;
    size_t count = MIN(MAX(MOST_GROUPS / MAX(threads, 1), FEWEST_STEPS), MOST_STEPS);
    if (profile->moments.count > MOST_SAMPLES)
        count = MIN(count, profile->slices.count);
    uint64_t step_ns =
        ((selection->end_ns - selection->begin_ns) / count / LEAST_STEP_NS + 1) * LEAST_STEP_NS;
    uint64_t first = selection->begin_ns / step_ns;
    return (struct steps){ step_ns, first, (selection->end_ns - 1) / step_ns + 1 - first };
}

static int compare(const void *left, const void *right)
{
    const struct stepped *a = left, *b = right;
    return COMPARE(a->thread, b->thread)
               ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->timer, b->timer) ?: COMPARE(a->node, b->node);
}

/* Sorts the items from `first` on, and joins those that are the same. */
static void join(stepped_list *list, size_t first)
{
    if (first == list->count)
        return;
    qsort(list->items + first, list->count - first, sizeof *list->items, compare);
    size_t kept = first + 1;
    for (size_t i = kept; i < list->count; i++) {
        if (compare(&list->items[kept - 1], &list->items[i]) == 0)
            list->items[kept - 1].value += list->items[i].value;
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

stepped_list steps_cut(const struct steps *steps, const struct stacks *stacks)
{
    stepped_list list = { 0 };
    size_t first = 0;
    for (struct timed_share timed = { 0 }; stacks_next_timed(stacks, stacks->metric->column, &timed);) {
        struct stepped item = { timed.start_ns,    timed.end_ns,     timed.share.thread,
                                timed.share.timer, timed.share.node, timed.share.value };
        if (first < list.count && list.items[first].thread != item.thread) {
            join(&list, first);
            first = list.count;
        }
        if (item.end_ns - item.start_ns > steps->step_ns) {
            array_push(&list, item);
            continue;
        }
        struct piece piece = { item.start_ns, item.end_ns, item.value, 0 };
        for (uint64_t at_ns = item.start_ns - item.start_ns % steps->step_ns; at_ns <= piece.end_ns;
             at_ns = item.end_ns) {
            item.start_ns = at_ns;
            item.end_ns = at_ns + steps->step_ns;
            if ((item.value = piece_between(&piece, item.start_ns, item.end_ns)))
                array_push(&list, item);
        }
    }
    join(&list, first);
    return list;
}
