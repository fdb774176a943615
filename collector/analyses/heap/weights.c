#include "collector/analyses/heap/weights.h"

#include <math.h>

static double inverse_chance(uint64_t size)
{
    return -1 / expm1(-(double)(size + 1) / (double)recording.settings.sample_bytes);
}

uint64_t weight_mark_rounding(uint64_t size)
{
    return (size << 1 | (drand48() < fmod(inverse_chance(size), 1))) & (BLOCK_MAX_SIZE - 1);
}

struct weight weight_of_sampled(uint64_t marked_size)
{
    uint64_t size = marked_size >> 1;
    double blocks = inverse_chance(size);
    return (struct weight){ llround((double)size * blocks), (int64_t)blocks + (int64_t)(marked_size & 1) };
}
