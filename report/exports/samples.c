#include "report/exports/samples.h"

/* Many addresses share a node, and their shares are joined as they come. A table of all nodes would join a
 * few more, and miss the cache on every one. */
enum { REMEMBERED = 1 << 13 };

bool samples_have_times(const struct metric *metric)
{
    return !metric_is_peak(metric) && metric->column != COLUMN_LOST && metric->column != COLUMN_LIVE;
}

void samples_begin(struct samples *samples, const struct stacks *stacks, bool in_time_order)
{
    *samples = (struct samples){ .stacks = stacks,
                                 .in_time_order = in_time_order && samples_have_times(stacks->metric),
                                 .latest = xcalloc(REMEMBERED, sizeof *samples->latest) };
    if (stacks->metric->column == COLUMN_LIVE) {
        samples->unspent = xcalloc(stacks->nodes.count, sizeof *samples->unspent);
        for (struct share share = { 0 }; stacks_next_share(stacks, COLUMN_LIVE, &share);)
            samples->unspent[share.node] += share.value;
    }
    samples->more = stacks_next_share(stacks, stacks->metric->column, &samples->share);
}

static uint64_t key_of(const struct sample *sample)
{
    return (uint64_t)sample->timer << 32 | sample->node;
}

/* A radix sort: qsort() would take most of an export's time. */
static void sort(sample_list *list)
{
    uint64_t differing = 0;
    array_each(sample, list)
        differing |= key_of(sample) ^ key_of(list->items);
    sample_list sorted = { .count = list->count };
    array_reserve(&sorted, list->count);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift))
            continue;
        size_t starts[UINT8_MAX + 2] = { 0 };
        array_each(sample, list)
            starts[(uint8_t)(key_of(sample) >> shift) + 1]++;
        for (unsigned digit = 1; digit <= UINT8_MAX; digit++)
            starts[digit] += starts[digit - 1];
        array_each(sample, list)
            sorted.items[starts[(uint8_t)(key_of(sample) >> shift)]++] = *sample;
        sample_list spare = *list;
        *list = sorted;
        sorted = spare;
    }
    array_free(&sorted);
}

void samples_merge(sample_list *list)
{
    sort(list);
    size_t kept = 0;
    array_each(sample, list) {
        if (kept && key_of(&list->items[kept - 1]) == key_of(sample))
            list->items[kept - 1].value += sample->value;
        else
            list->items[kept++] = *sample;
    }
    list->count = kept;
}

static void add_share(struct samples *samples, const struct share *share)
{
    struct sample sample = { share->node, share->timer, samples->in_time_order ? share->slice : 0,
                             share->value };
    uint32_t *latest = &samples->latest[share->node % REMEMBERED];
    struct sample *same = *latest < samples->list.count ? &samples->list.items[*latest] : NULL;
    if (same && key_of(same) == key_of(&sample) && same->slice == sample.slice) {
        same->value += sample.value;
    } else {
        *latest = samples->list.count;
        array_push(&samples->list, sample);
    }
}

/* With --from, one thread's live bytes may shrink on a stack that grows in all. No reader takes a negative
 * weight, so the other threads show that much less. */
static void keep_positive(struct samples *samples)
{
    array_each(sample, &samples->list)
        if (samples->unspent && sample->value > 0) {
            int64_t *unspent = &samples->unspent[sample->node];
            sample->value = sample->value < *unspent ? sample->value : *unspent;
            *unspent -= sample->value;
        }
    array_filter(sample, &samples->list, sample->value > 0);
}

bool samples_next_thread(struct samples *samples)
{
    const struct stacks *stacks = samples->stacks;
    for (samples->list.count = 0; samples->more && !samples->list.count;) {
        samples->thread = samples->share.thread;
        do
            add_share(samples, &samples->share);
        while ((samples->more = stacks_next_share(stacks, stacks->metric->column, &samples->share)) &&
               samples->share.thread == samples->thread);
        if (!samples->in_time_order)
            samples_merge(&samples->list);
        keep_positive(samples);
    }
    return samples->list.count;
}

void samples_end(struct samples *samples)
{
    array_free(&samples->list);
    free(samples->latest);
    free(samples->unspent);
}
