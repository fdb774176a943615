/* intern.h: gives each distinct string a small id and one lasting copy. A zeroed table is empty.
 * Id 0 is the empty string; the others count up from 1. */
#pragma once

#include "common/base/array.h"
#include "common/base/idmap.h"

struct intern {
    ARRAY(char *) strings;
    struct idmap ids;
};

uint32_t intern_add(struct intern *table, const char *text);                    /* NULL counts as empty. */
uint32_t intern_add_bytes(struct intern *table, const char *text, size_t size); /* Stops at a NUL. */
void intern_free(struct intern *table);

/* Valid until intern_free(). */
static inline const char *intern_text(const struct intern *table, uint32_t id)
{
    return id ? table->strings.items[id - 1] : "";
}
