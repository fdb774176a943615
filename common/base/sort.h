/* sort.h: sorts and searches items by a 64-bit key. */
#pragma once

#include "common/base/array.h"

#include <stdint.h>

static inline uint64_t sort_key(const char *item)
{
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

/* Of items that are sorted by a key, how many have one at or below this. `keys` points to the first one's. */
static inline size_t count_up_to(const void *keys, size_t count, size_t item_bytes, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (sort_key((const char *)keys + middle * item_bytes) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* For items that start with their key. Keeps equal ones in order, and returns the items' new place, which has
 * the same capacity. With qsort(), sorting a large symbol table takes longer than all else that a few
 * addresses need. */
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
