/* sort.h: sorts items that start with a 64-bit key, and keeps equal ones in order. With qsort(), sorting a
 * large symbol table takes longer than all else that a few addresses need. */
#pragma once

#include "common/base/array.h"

#include <stdint.h>

static inline uint64_t sort_key(const char *item)
{
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

/* Returns the items' new place, which has the same capacity. */
static inline __attribute__((always_inline)) void *sort_by_key(void *items, size_t count, size_t capacity,
                                                               size_t size)
{
    enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
    uint64_t varying = 0;
    char *from = items;
    for (size_t i = 0; i < count; i++)
        varying |= sort_key(from + i * size) ^ sort_key(from);
    if (!varying)
        return items;
    char *to = xmalloc(capacity * size);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((varying >> shift) % DIGITS))
            continue;
        size_t places[DIGITS + 1] = { 0 };
        for (size_t i = 0; i < count; i++)
            places[(sort_key(from + i * size) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            memcpy(to + size * places[(sort_key(from + i * size) >> shift) % DIGITS]++, from + i * size,
                   size);
        char *emptied = from;
        from = to;
        to = emptied;
    }
    free(to);
    return from;
}

#define array_sort_by_key(array) \
    ((array)->items = sort_by_key((array)->items, (array)->count, (array)->capacity, sizeof *(array)->items))
