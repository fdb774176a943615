/* reused.h: the words of a fork's heap that it has allocated itself, and so are no part of an inherited
 * block. A zeroed set is empty. */
#pragma once

#include "common/base/array.h"
#include "common/base/idmap.h"

#include <stdbool.h>

enum { REUSED_PAGE_WORDS = 512 };

struct reused {
    struct idmap ids; /* By page: a place in the list, plus one. */
    ARRAY(struct reused_page { uint64_t bits[REUSED_PAGE_WORDS / 64]; }) pages;
};

void reused_add(struct reused *reused, uint64_t start, uint64_t size);
bool reused_has(const struct reused *reused, uint64_t address);
void reused_free(struct reused *reused);
