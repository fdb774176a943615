/* blocks.h: one process's live blocks, by address, in at most 32 bytes each. A zeroed table is empty.
 *
 * Each region of address space has a small hash table of its own. Neighbouring blocks then share the cache,
 * and growth never holds two copies of a large table. */
#pragma once

#include "symbolize/base/array.h"
#include "symbolize/base/idmap.h"

struct block {
    uint64_t size; /* Below BLOCK_MAX_SIZE. */
    uint32_t cell; /* 0: no block. */
};

enum { REGION_BITS = 18 };
#define BLOCK_MAX_SIZE (UINT64_C(1) << (63 - REGION_BITS))

struct region {
    struct block_entry *entries;
    uint32_t count, mask;
};

struct blocks {
    struct idmap region_ids;
    ARRAY(struct region) regions;
};

/* Each returns the block that was at that address. */
struct block blocks_put(struct blocks *blocks, uint64_t address, struct block block);
struct block blocks_take(struct blocks *blocks, uint64_t address);

void blocks_free(struct blocks *blocks);
