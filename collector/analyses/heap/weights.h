/* weights.h: what a recorded block stands for: itself or, when sampling, the inverse of its chance.
 * That is no whole number of blocks, so it is rounded up or down at the right odds, and the stored size's
 * last bit remembers which. */
#pragma once

#include "collector/analyses/heap/blocks.h"
#include "collector/system/recording.h"

struct weight {
    int64_t bytes, blocks;
};

uint64_t weight_mark_rounding(uint64_t size);
struct weight weight_of_sampled(uint64_t marked_size);

static inline struct block block_make(uint64_t size, uint32_t cell)
{
    return (struct block){ unlikely(recording.settings.sample_bytes) ? weight_mark_rounding(size) : size,
                           cell };
}

static inline struct weight weight_of_exact(struct block block)
{
    return (struct weight){ (int64_t)block.size, 1 };
}

static inline struct weight block_weight(struct block block)
{
    return unlikely(recording.settings.sample_bytes) ? weight_of_sampled(block.size) : weight_of_exact(block);
}

static inline uint64_t block_requested_size(struct block block)
{
    return recording.settings.sample_bytes ? block.size >> 1 : block.size;
}
