#include "collector/analyses/heap/blocks.h"

#include "collector/system/recording.h"
#include "common/base/sort.h"

enum { KEY_BITS = REGION_BITS + 1, KEY_MASK = (1 << KEY_BITS) - 1, SMALLEST_TABLE = 2 };

enum {
    PLACES = 1 << (REGION_BITS - PLACE_BITS),
    CROWDED_BLOCKS = PLACES * sizeof(struct place) / 32,
    /* A busy region gets a shadow however few blocks it has, within a fixed allowance of 16 MiB. */
    BUSY_CHANGES = 64,
    FREE_SHADOWS = 1024,
};

struct __attribute__((packed, aligned(4))) entry {
    uint64_t word; /* The size above a key, which is the offset in the region plus one. 0: empty. */
    uint32_t cell;
};

struct region {
    struct entry *entries;
    struct place *shadow;
    uint32_t count, mask;
    uint32_t changes;
};

static uint32_t key_of(uint64_t address)
{
    return address % (1 << REGION_BITS) + 1;
}

static uint32_t home_of(const struct region *region, uint32_t key)
{
    return (uint64_t)((key >> 3) * UINT32_C(0x9e3779b1)) * (region->mask + 1) >> 32;
}

static struct entry *probe(const struct region *region, uint32_t key)
{
    uint32_t i = home_of(region, key);
    while (region->entries[i].word && (region->entries[i].word & KEY_MASK) != key)
        i = (i + 1) & region->mask;
    return &region->entries[i];
}

static struct block block_in(const struct entry *entry)
{
    return (struct block){ entry->word >> KEY_BITS, entry->word ? entry->cell : 0 };
}

/* Makes the smallest table with room for one more, of the entries that find no place in the shadow. */
static void rebuild(struct region *region)
{
    struct region old = *region;
    for (uint32_t i = 0; old.shadow && i <= old.mask; i++) {
        uint64_t offset = (old.entries[i].word & KEY_MASK) - 1;
        if (old.entries[i].word &&
            place_fill(place_in(old.shadow, offset), offset, block_in(&old.entries[i]))) {
            old.entries[i].word = 0;
            region->count--;
        }
    }
    uint32_t capacity = SMALLEST_TABLE;
    while ((region->count + 1) * 4 > capacity * 3)
        capacity *= 2;
    region->entries = xcalloc(capacity, sizeof *region->entries);
    region->mask = capacity - 1;
    for (uint32_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].word)
            *probe(region, old.entries[i].word & KEY_MASK) = old.entries[i];
    free(old.entries);
}

static void add_shadow(struct blocks *blocks, struct region *region)
{
    if (!blocks->shadows++)
        blocks->shortcuts = xcalloc(SHORTCUTS, sizeof *blocks->shortcuts);
    /* Not calloc: a place is read first, so each fresh page would fault twice. */
    region->shadow = memset(xmalloc(PLACES * sizeof *region->shadow), 0, PLACES * sizeof *region->shadow);
    rebuild(region);
}

static void update_shortcut(struct blocks *blocks, const struct region *region, uint64_t address)
{
    if (region->shadow)
        blocks->shortcuts[(address >> REGION_BITS) % SHORTCUTS] =
            (struct shortcut){ region->count ? 0 : (address >> REGION_BITS) + 1, region->shadow };
}

static struct block take(struct region *region, uint64_t address)
{
    struct block block = place_take(region->shadow ? place_in(region->shadow, address) : NULL, address);
    if (block.cell || !region->count)
        return block;
    struct entry *entries = region->entries, *entry = probe(region, key_of(address));
    block = block_in(entry);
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
    region->count--;
    return block;
}

struct block blocks_search_and_put(struct blocks *blocks, uint64_t address, struct block block)
{
    uint32_t *id = idmap_at(&blocks->region_ids, 0, address >> REGION_BITS);
    if (!*id) {
        array_push(&blocks->regions, (struct region){ 0 });
        *id = blocks->regions.count;
    }
    struct region *region = &blocks->regions.items[*id - 1];
    /* When allocations are sampled, no region is busy, however many changes it gathers over time. */
    if (!region->shadow && (region->count >= CROWDED_BLOCKS ||
                            (++region->changes > BUSY_CHANGES && blocks->shadows < FREE_SHADOWS &&
                             !recording.settings.sample_bytes)))
        add_shadow(blocks, region);

    struct block old = take(region, address);
    if (!place_fill(region->shadow ? place_in(region->shadow, address) : NULL, address, block)) {
        if ((region->count + 1) * 4 > (region->mask + 1) * 3)
            rebuild(region);
        *probe(region, key_of(address)) =
            (struct entry){ block.size << KEY_BITS | key_of(address), block.cell };
        region->count++;
    }
    update_shortcut(blocks, region, address);
    return old;
}

struct block blocks_search_and_take(struct blocks *blocks, uint64_t address)
{
    uint32_t id = idmap_get(&blocks->region_ids, 0, address >> REGION_BITS);
    if (!id)
        return (struct block){ 0 };
    struct block block = take(&blocks->regions.items[id - 1], address);
    update_shortcut(blocks, &blocks->regions.items[id - 1], address);
    return block;
}

address_list blocks_regions(const struct blocks *blocks)
{
    address_list starts = { 0 };
    for (size_t i = 0; i < blocks->region_ids.capacity; i++)
        if (blocks->region_ids.entries[i].id)
            array_push(&starts, blocks->region_ids.entries[i].key << REGION_BITS);
    array_sort_by_key(&starts);
    return starts;
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct placed_block *)left)->start, ((const struct placed_block *)right)->start);
}

void blocks_in_region(const struct blocks *blocks, uint64_t start, placed_blocks *list)
{
    const struct region *region =
        &blocks->regions.items[idmap_get(&blocks->region_ids, 0, start >> REGION_BITS) - 1];
    list->count = 0;
    for (uint64_t i = 0; region->shadow && i < PLACES; i++) {
        struct place place = region->shadow[i];
        if (place.cell)
            array_push(list,
                       (struct placed_block){ start + (i << PLACE_BITS) + place.word % (1 << PLACE_BITS),
                                              { place.word >> PLACE_BITS, place.cell } });
    }
    for (uint32_t i = 0; region->count && i <= region->mask; i++)
        if (region->entries[i].word)
            array_push(list, (struct placed_block){ start + (region->entries[i].word & KEY_MASK) - 1,
                                                    block_in(&region->entries[i]) });
    if (region->count && list->count > PLACES / 16)
        array_sort_by_key(list);
    else if (region->count)
        array_sort(list, by_start);
}

void blocks_free(struct blocks *blocks)
{
    array_each(region, &blocks->regions) {
        free(region->entries);
        free(region->shadow);
    }
    array_free(&blocks->regions);
    idmap_free(&blocks->region_ids);
    free(blocks->shortcuts);
    *blocks = (struct blocks){ 0 };
}
