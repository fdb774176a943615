#include "symbolize/support/spans.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW = 24 };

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

/* With qsort(), sorting a large symbol table takes longer than all else that a few addresses need. */
static void radix_sort(struct spans *spans)
{
    size_t count = spans->all.count;
    struct span *from = spans->all.items, *to = xmalloc(spans->all.capacity * sizeof *to);
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= from[i].start ^ from[0].start;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = { 0 };
        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
        struct span *emptied = from;
        from = to;
        to = emptied;
    }
    spans->all.items = from;
    free(to);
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
        radix_sort(spans);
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
