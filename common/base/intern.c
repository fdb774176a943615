#include "common/base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t intern_add(struct intern *table, const char *text)
{
    return text ? intern_add_bytes(table, text, strlen(text)) : 0;
}

uint32_t intern_add_bytes(struct intern *table, const char *text, size_t size)
{
    if (!size || !(size = strnlen(text, size)))
        return 0;
    uint64_t hash = XXH3_64bits(text, size);
    for (uint32_t collisions = 0;; collisions++) {
        uint32_t *id = idmap_at(&table->ids, collisions, hash);
        if (!*id) {
            array_push(&table->strings, xmemdup(text, size, size + 1));
            return *id = table->strings.count;
        }
        const char *known = intern_text(table, *id);
        if (strncmp(known, text, size) == 0 && !known[size])
            return *id;
    }
}

void intern_free(struct intern *table)
{
    array_each(string, &table->strings)
        free(*string);
    array_free(&table->strings);
    idmap_free(&table->ids);
}
