/* sites.h: knows a stack that the thread has had before, without walking it. A site is such a stack, kept as
 * the words that its walk depended on: while the stack has them all, a walk would find the same frames.
 * Belongs to one thread, and is not reentrant. Keeps errno. */
#pragma once

#include "common/base/system.h"
#include "preload/unwind/modules.h"

#pragma GCC visibility push(hidden)

enum {
    SITE_LIMIT = 4095, /* Ids count from 1. */
    SITE_PLACE_BITS = 16,
    SITES_FIRST_UNITS = 512,
    SITES_MOST_LINKS = 1 << 15,
    SITES_MOST_UNITS = 1 << 15,
};

/* A site's words follow it, innermost first. Each is a value above its place, in words from SP. */
union site {
    struct {
        uintptr_t pc, sp;
        uintptr_t fp;             /* 0 if the walk did not depend on it. */
        uint16_t id, unit, units; /* Where it is, and how many of those its words fill. */
        uint8_t role;             /* The caller's own. */
    };
    uint64_t words[4];
};

/* The links grow down from the fields, and the units up, so that a few sites touch one page. */
struct sites {
    _Alignas(4096) char unused[SITES_FIRST_UNITS * sizeof(uint16_t)];
    uint16_t links[SITES_MOST_LINKS]; /* Units, by a hash. Any may be wrong. */
    uint64_t generation;              /* Of the modules. 0: it is to be emptied. */
    uint32_t latest;                  /* The unit of the site that was found last. */
    uint32_t mask;                    /* One less than the links and the units that it may use. */
    uint32_t count, used;
    uint64_t key;           /* Where the latest search ended. */
    uint64_t hits, misses;  /* Since it was last judged. */
    uint64_t rest, resting; /* Calls that it sits out when it does not pay, and how many are left. */
    _Alignas(64) union site units[SITES_MOST_UNITS];
};

ALWAYS_INLINE uint16_t *sites_link(struct sites *sites, uint64_t key, uint32_t unit)
{
    return sites->links + SITES_MOST_LINKS - 1 - (((uint32_t)key * 0x61c88647U >> 17 ^ unit) & sites->mask);
}

ALWAYS_INLINE uint32_t site_key(struct unwind_caller caller)
{
    return caller.pc + (caller.sp << 12);
}

/* Programs mostly go from one site to the same next one. */
ALWAYS_INLINE uint16_t *sites_successor(struct sites *sites, struct unwind_caller caller)
{
    return sites_link(sites, site_key(caller), sites->latest);
}

ALWAYS_INLINE uintptr_t site_read(uintptr_t sp, uint64_t word)
{
    return arch_strip_signature(((const uintptr_t *)sp)[(uint16_t)word]);
}

ALWAYS_INLINE bool site_has_word(uintptr_t sp, uint64_t word)
{
    return site_read(sp, word) == word >> SITE_PLACE_BITS;
}

/* The first try. Returns the caller's site, or NULL. */
ALWAYS_INLINE union site *sites_guess(struct sites *sites, struct unwind_caller caller)
{
    __asm__("" : "+r"(caller.sp)); /* Or gcc takes its lower half by way of the stack. */
    uint32_t unit = *sites_successor(sites, caller);
    union site *site = &sites->units[unit];
    __asm__("" : "+r"(site)); /* Or the compiler keeps all that it was made of in registers. */
    if (unlikely(site->pc != caller.pc) || unlikely(site->sp != caller.sp) ||
        unlikely(site->fp && site->fp != caller.fp) ||
        unlikely(sites->generation != atomic_load_explicit(&modules_generation, memory_order_acquire)))
        return NULL;
    const union site *words = site + 1, *last = site + site->units;
    do {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            if (unlikely(!site_has_word(caller.sp, words->words[i])))
                return NULL;
    } while (words++ != last);
    sites->latest = unit;
    sites->hits++;
    return site;
}

/* NULL if there is no memory. It lasts as long as the process. For one thread at a time. */
struct sites *sites_create(void);

/* The second try. */
union site *sites_search(struct sites *sites, struct unwind_caller caller);

/* After a search that failed, and then a walk. Returns the stack's new site, whose id an earlier one may have
 * had, or NULL if it is not kept. */
union site *sites_add(struct sites *sites, struct unwind_walker *walker);

/* Where more than the native stack makes an event's, a site has a variant, with an id of its own, for each
 * key that stands for the rest. Its PC is that key, and its SP the site's unit. */
ALWAYS_INLINE uint16_t *sites_variant_link(struct sites *sites, const union site *site, uint64_t key)
{
    return sites_link(sites, key ^ key >> 32, site->unit);
}

ALWAYS_INLINE union site *sites_find_variant(struct sites *sites, const union site *site, uint64_t key)
{
    union site *variant = &sites->units[*sites_variant_link(sites, site, key)];
    return variant->pc == key && variant->sp == site->unit ? variant : NULL;
}

union site *sites_add_variant(struct sites *sites, const union site *site, uint64_t key);

/* About how much memory they have touched. */
static inline size_t sites_bytes(const struct sites *sites)
{
    return (sites->mask + 1) * sizeof *sites->links + sites->used * sizeof *sites->units;
}

static inline void sites_forget(struct sites *sites)
{
    sites->generation = 0;
}

#pragma GCC visibility pop
