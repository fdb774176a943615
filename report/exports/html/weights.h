/* weights.h: tells the heaviest of many values from the rest, without sorting them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* A zeroed one has no values. */
struct weights {
    size_t counts[65]; /* By the number of bits. */
};

static inline int weight_of(int64_t value)
{
    return value ? 64 - __builtin_clzll(llabs(value)) : 0;
}

/* At most `most` of the values have more than the weight that is returned. */
static inline int weights_heaviest_left_out(const struct weights *weights, size_t most)
{
    int weight = 64;
    for (size_t count = 0; weight && (count += weights->counts[weight]) <= most;)
        weight--;
    return weight;
}
