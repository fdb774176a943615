/* blocks.h: one process's live blocks, by address, in about 32 bytes each at most. A zeroed table is empty.
 *
 * Each region of address space has a small hash table of its own, so growth never holds two copies of a large
 * one. A crowded or busy region also gets a shadow: an array with a place for every 32 bytes, which needs no
 * search and is read in the order in which the program walks its heap. The hash table then holds only what
 * finds no place there. */
#pragma once

#include "common/base/array.h"
#include "common/base/idmap.h"
#include "common/base/system.h"

struct block {
    uint64_t size; /* Below BLOCK_MAX_SIZE. */
    uint32_t cell; /* 0: no block. */
};

enum { REGION_BITS = 16, PLACE_BITS = 5, SHORTCUTS = 2048 };
#define BLOCK_MAX_SIZE (UINT64_C(1) << 45)

struct place {
    uint32_t word; /* The size above the low bits of the address. */
    uint32_t cell;
};

/* To the shadow of a region that has nothing in its hash table. */
struct shortcut {
    uint64_t region; /* Plus one. */
    struct place *shadow;
};

struct blocks {
    struct shortcut *shortcuts; /* NULL until there is a shadow. */
    struct idmap region_ids;
    ARRAY(struct region) regions;
    size_t shadows;
};

struct block blocks_search_and_put(struct blocks *blocks, uint64_t address, struct block block);
struct block blocks_search_and_take(struct blocks *blocks, uint64_t address);

static inline struct place *place_in(struct place *shadow, uint64_t address)
{
    return &shadow[address % (1 << REGION_BITS) >> PLACE_BITS];
}

static inline bool place_fill(struct place *place, uint64_t address, struct block block)
{
    if (!place || place->cell || block.size >> (32 - PLACE_BITS))
        return false;
    *place = (struct place){ block.size << PLACE_BITS | address % (1 << PLACE_BITS), block.cell };
    return true;
}

static inline struct block place_take(struct place *place, uint64_t address)
{
    if (!place || (place->word ^ address) % (1 << PLACE_BITS))
        return (struct block){ 0 };
    struct block block = { place->word >> PLACE_BITS, place->cell };
    *place = (struct place){ 0 };
    return block;
}

static inline struct place *blocks_shortcut(const struct blocks *blocks, uint64_t address)
{
    uint64_t region = address >> REGION_BITS;
    const struct shortcut *shortcut = blocks->shortcuts ? &blocks->shortcuts[region % SHORTCUTS] : NULL;
    return shortcut && shortcut->region == region + 1 ? place_in(shortcut->shadow, address) : NULL;
}

/* A wrong guess does no harm. */
ALWAYS_INLINE void blocks_prefetch(const struct blocks *blocks, uint64_t address)
{
    if (likely(blocks->shortcuts))
        __builtin_prefetch(
            (const void *)((uintptr_t)blocks->shortcuts[(address >> REGION_BITS) % SHORTCUTS].shadow +
                           (address % (1 << REGION_BITS) >> PLACE_BITS) * sizeof(struct place)),
            1);
}

/* Whether it is quick to see that no block is there. */
static inline bool blocks_surely_lack(const struct blocks *blocks, uint64_t address)
{
    const struct place *place = blocks_shortcut(blocks, address);
    return place && !place->cell;
}

/* Each returns the block that was at that address. */
static inline struct block blocks_put(struct blocks *blocks, uint64_t address, struct block block)
{
    return place_fill(blocks_shortcut(blocks, address), address, block)
               ? (struct block){ 0 }
               : blocks_search_and_put(blocks, address, block);
}

static inline struct block blocks_take(struct blocks *blocks, uint64_t address)
{
    struct place *place = blocks_shortcut(blocks, address);
    return place ? place_take(place, address) : blocks_search_and_take(blocks, address);
}

struct placed_block {
    uint64_t start;
    struct block block;
};

typedef ARRAY(struct placed_block) placed_blocks;
typedef ARRAY(uint64_t) address_list;

/* Where each region starts that has ever had a block, in order. The caller frees the result. */
address_list blocks_regions(const struct blocks *blocks);

/* Replaces the list's contents with the blocks that start in one of those, in order. */
void blocks_in_region(const struct blocks *blocks, uint64_t start, placed_blocks *list);

void blocks_free(struct blocks *blocks);
