/* quantity.h: reads numbers with units, as people type them in options and variables. Case and the spaces
 * around a number or a word make no difference. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A word and what it stands for. Lists of them end with a null name. */
struct word {
    const char *name;
    double value;
};

/* NULL if the text is none of them. */
const struct word *word_find(const struct word *words, const char *text);

/* A number that is not negative, times the unit that follows it. The result is below 2^62. */
bool quantity_parse(const char *text, const struct word *units, double *result);

/* The same, to the nearest whole number. Fails if that makes 0 of something more. */
bool quantity_parse_whole(const char *text, const struct word *units, uint64_t *result);

/* In nanoseconds. A bare number is seconds. */
extern const struct word time_units[];
