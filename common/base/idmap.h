/* idmap.h: a hash map from a pair of integers to a non-zero 32-bit id. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct idmap_entry {
    uint64_t key;
    uint32_t scope;
    uint32_t id; /* 0: the entry is empty. */
};

struct idmap {
    struct idmap_entry *entries;
    size_t capacity; /* A power of two. */
    size_t count;
};

void idmap_grow(struct idmap *map);
void idmap_free(struct idmap *map); /* Leaves it empty and usable. */

static inline struct idmap_entry *idmap_probe(const struct idmap *map, uint32_t scope, uint64_t key)
{
    uint64_t hash = (key ^ (key >> 31) ^ (scope * 0xd6e8feb86659fd93)) * 0x9e3779b97f4a7c15;
    for (size_t i = hash >> 32;; i++) {
        struct idmap_entry *entry = &map->entries[i & (map->capacity - 1)];
        if ((entry->key == key && entry->scope == scope) || !entry->id)
            return entry;
    }
}

/* Returns 0 if the pair is absent. */
static inline uint32_t idmap_get(const struct idmap *map, uint32_t scope, uint64_t key)
{
    return map->capacity ? idmap_probe(map, scope, key)->id : 0;
}

/* Returns where the pair's id is kept. If that holds 0 the pair is new, and the caller stores an id there
 * before it uses the map again. */
static inline uint32_t *idmap_at(struct idmap *map, uint32_t scope, uint64_t key)
{
    if (map->count * 2 >= map->capacity)
        idmap_grow(map);
    struct idmap_entry *entry = idmap_probe(map, scope, key);
    if (!entry->id) {
        entry->key = key;
        entry->scope = scope;
        map->count++;
    }
    return &entry->id;
}
