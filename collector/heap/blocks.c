#include "collector/heap/blocks.h"

#include <stdbool.h>

enum { KEY_BITS = REGION_BITS + 1, KEY_MASK = (1 << KEY_BITS) - 1, SMALLEST_TABLE = 4 };

struct __attribute__((packed, aligned(4))) block_entry {
    uint64_t word; /* The size above a key, which is the offset in the region plus one. 0: empty. */
    uint32_t cell;
};

static uint32_t key_of(uint64_t address)
{
    return (address & ((1 << REGION_BITS) - 1)) + 1;
}

static uint32_t home_of(const struct region *region, uint32_t key)
{
    return (uint64_t)((key >> 3) * UINT32_C(0x9e3779b1)) * (region->mask + 1) >> 32;
}

static struct block_entry *probe(const struct region *region, uint32_t key)
{
    uint32_t i = home_of(region, key);
    while (region->entries[i].word && (region->entries[i].word & KEY_MASK) != key)
        i = (i + 1) & region->mask;
    return &region->entries[i];
}

static __attribute__((noinline)) void resize(struct region *region, uint32_t capacity)
{
    struct region old = *region;
    region->entries = xcalloc(capacity, sizeof *region->entries);
    region->mask = capacity - 1;
    for (uint32_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].word)
            *probe(region, old.entries[i].word & KEY_MASK) = old.entries[i];
    free(old.entries);
}

static struct block block_in(const struct block_entry *entry)
{
    return (struct block){ entry->word >> KEY_BITS, entry->word ? entry->cell : 0 };
}

struct block blocks_put(struct blocks *blocks, uint64_t address, struct block block)
{
    uint32_t *id = idmap_at(&blocks->region_ids, 0, address >> REGION_BITS);
    if (!*id) {
        array_push(&blocks->regions, (struct region){ 0 });
        *id = blocks->regions.count;
        resize(&blocks->regions.items[*id - 1], SMALLEST_TABLE);
    }
    struct region *region = &blocks->regions.items[*id - 1];
    if (region->count * 4 >= (region->mask + 1) * 3)
        resize(region, (region->mask + 1) * 2);

    uint32_t key = key_of(address);
    struct block_entry *entry = probe(region, key);
    struct block old = block_in(entry);
    region->count += !entry->word;
    *entry = (struct block_entry){ block.size << KEY_BITS | key, block.cell };
    return old;
}

struct block blocks_take(struct blocks *blocks, uint64_t address)
{
    uint32_t id = idmap_get(&blocks->region_ids, 0, address >> REGION_BITS);
    if (!id)
        return (struct block){ 0 };
    struct region *region = &blocks->regions.items[id - 1];
    struct block_entry *entries = region->entries, *entry = probe(region, key_of(address));
    struct block block = block_in(entry);
    if (!entry->word)
        return block;

    /* Closes the gap with each later entry that may move back. */
    uint32_t gap = entry - entries, mask = region->mask;
    for (uint32_t i = (gap + 1) & mask; entries[i].word; i = (i + 1) & mask)
        if (((i - home_of(region, entries[i].word & KEY_MASK)) & mask) >= ((i - gap) & mask)) {
            entries[gap] = entries[i];
            gap = i;
        }
    entries[gap].word = 0;
    if (--region->count == 0 && mask >= 256)
        resize(region, 64);
    return block;
}

void blocks_free(struct blocks *blocks)
{
    array_each(region, &blocks->regions)
        free(region->entries);
    array_free(&blocks->regions);
    idmap_free(&blocks->region_ids);
}
