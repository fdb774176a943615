#include "common/base/idmap.h"

#include "common/base/array.h"

void idmap_grow(struct idmap *map)
{
    struct idmap old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    /* Not calloc: a probe reads first, so each fresh page would fault twice. */
    map->entries = xmalloc(map->capacity * sizeof *map->entries);
    memset(map->entries, 0, map->capacity * sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].id)
            *idmap_probe(map, old.entries[i].scope, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void idmap_free(struct idmap *map)
{
    free(map->entries);
    *map = (struct idmap){ 0 };
}
