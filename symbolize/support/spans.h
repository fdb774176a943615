/* spans.h: finds the address ranges, which may nest and overlap, that hold an address. Zeroed is empty. */
#pragma once

#include <stdint.h>

#include "common/base/sort.h"

struct span {
    uint64_t start, end;
    uint32_t item;
    uint32_t wider; /* How far back the nearest span that ends later is. 0: there is none. */
};

struct spans {
    ARRAY(struct span) all;
    size_t sorted;
};

/* Ignores an empty range. Spans that were found earlier may move. */
void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint32_t item);
void spans_free(struct spans *spans);

/* The last span that starts at or before the address, wherever it ends, or NULL. */
const struct span *spans_before(struct spans *spans, uint64_t address);

/* The span that starts nearest to the address and holds it, then the others in turn. NULL: no more. */
const struct span *spans_first(struct spans *spans, uint64_t address);
const struct span *spans_next(const struct spans *spans, const struct span *span, uint64_t address);

/* Of the spans that hold the address, the one with the greatest item. */
const struct span *spans_latest(struct spans *spans, uint64_t address);
