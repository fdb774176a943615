#include "collector/analyses/leaks/reused.h"

#include <sys/param.h>

enum {
    WORD = sizeof(uint64_t),
    LARGEST_BLOCK = 128 << 10 /* A larger one mostly goes back to the kernel. */
};

void reused_add(struct reused *reused, uint64_t start, uint64_t size)
{
    for (uint64_t word = start / WORD, end = word + (size <= LARGEST_BLOCK ? size / WORD : 0); word < end;) {
        uint32_t *id = idmap_at(&reused->ids, 0, word / REUSED_PAGE_WORDS);
        *id = *id ?: reused->pages.count + 1;
        array_extend(&reused->pages, *id);
        uint64_t count = MIN(end - word, 64 - word % 64);
        reused->pages.items[*id - 1].bits[word % REUSED_PAGE_WORDS / 64] |= UINT64_MAX >> (64 - count)
                                                                                              << word % 64;
        word += count;
    }
}

bool reused_has(const struct reused *reused, uint64_t address)
{
    uint64_t word = address / WORD;
    uint32_t id = idmap_get(&reused->ids, 0, word / REUSED_PAGE_WORDS);
    return id && reused->pages.items[id - 1].bits[word % REUSED_PAGE_WORDS / 64] >> word % 64 & 1;
}

void reused_free(struct reused *reused)
{
    idmap_free(&reused->ids);
    array_free(&reused->pages);
}
