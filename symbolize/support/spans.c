#include "symbolize/support/spans.h"

#include "common/base/sort.h"

enum { FEW = 24 };

void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint32_t item)
{
    if (start < end)
        array_push(&spans->all, (struct span){ .start = start, .end = end, .item = item });
}

void spans_free(struct spans *spans)
{
    array_free(&spans->all);
    spans->sorted = 0;
}

static void insertion_sort(struct span *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct span moved = items[i];
        size_t at = i;
        for (; at && items[at - 1].start > moved.start; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

/* The last span, up to and including this one, that ends after the address. */
static const struct span *reaching(const struct span *span, uint64_t address)
{
    for (; span->end <= address; span -= span->wider)
        if (!span->wider)
            return NULL;
    return span;
}

static void sort(struct spans *spans)
{
    if (spans->all.count <= FEW)
        insertion_sort(spans->all.items, spans->all.count);
    else
        array_sort_by_key(&spans->all);
    array_each(span, &spans->all) {
        const struct span *wider = span == spans->all.items ? NULL : reaching(span - 1, span->end);
        span->wider = wider ? span - wider : 0;
    }
    spans->sorted = spans->all.count;
}

const struct span *spans_before(struct spans *spans, uint64_t address)
{
    if (spans->sorted != spans->all.count)
        sort(spans);
    size_t low = count_up_to(spans->all.items, spans->all.count, sizeof(struct span), address);
    return low ? &spans->all.items[low - 1] : NULL;
}

const struct span *spans_first(struct spans *spans, uint64_t address)
{
    const struct span *last = spans_before(spans, address);
    return last ? reaching(last, address) : NULL;
}

const struct span *spans_next(const struct spans *spans, const struct span *span, uint64_t address)
{
    return span == spans->all.items ? NULL : reaching(span - 1, address);
}

const struct span *spans_latest(struct spans *spans, uint64_t address)
{
    const struct span *latest = spans_first(spans, address);
    for (const struct span *span = latest; span; span = spans_next(spans, span, address))
        if (span->item > latest->item)
            latest = span;
    return latest;
}
