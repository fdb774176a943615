/* units.h: amounts as people read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum unit { UNIT_NANOSECONDS, UNIT_BYTES, UNIT_COUNT, UNIT_LIMIT };

struct scale {
    const char *name;
    double size;
};

/* Indexed by enum unit. */
extern const struct unit_info {
    const char *name;
    const struct scale *scales; /* In ascending order, up to a NULL name. NULL: amounts are given in full. */
} unit_table[UNIT_LIMIT];

/* Returned by value, so that `amount(unit, value).text` can be an argument of printf. */
struct short_text {
    char text[40];
};

struct short_text amount(enum unit unit, int64_t value); /* "1.25 s", "340 KiB", "12,345" */
struct short_text duration(uint64_t ns);
struct short_text byte_size(uint64_t bytes);
struct short_text plural(int64_t count, const char *short_noun); /* "1 block", "1,200 blocks" */
struct short_text signed_amount(enum unit unit, int64_t value);  /* With a "+" as well. */
struct short_text percentage(int64_t part, int64_t whole);       /* "12.5%" */
struct short_text signed_percentage(int64_t part, int64_t whole);

/* The value as the listing counts it: nanoseconds become the nearest millisecond. */
static inline int64_t unit_count(enum unit unit, int64_t value)
{
    return unit == UNIT_NANOSECONDS ? (value + 500000) / 1000000 : value;
}

/* Counts a series of values so that no fraction is lost. `sum` starts at 0. */
static inline int64_t unit_count_next(enum unit unit, int64_t *sum, int64_t value)
{
    int64_t before = unit_count(unit, *sum);
    return unit_count(unit, *sum += value) - before;
}
