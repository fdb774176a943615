#include "preload/unwind/sites.h"

#include "preload/unwind/walker.h"

#include <sys/param.h>

enum {
    MOST_WORDS = 256,
    MOST_PROBES = 12,
    MOST_MAPPED_AT_ONCE = 64,
    MISSES_PER_VERDICT = 2048,
    HITS_PER_MISS = 3, /* With fewer, walks alone are cheaper. */
};

/* For all threads together, beyond their first. */
static _Atomic int64_t spare_units = (32 << 20) / sizeof(union site);

/* Threads that each mapped their own would queue for the kernel's lock, behind any that was preempted. */
struct sites *sites_create(void)
{
    static struct sites *volatile several;
    static volatile size_t left, made; /* In this order, for a fork may come at any time. */
    if (!left) {
        size_t count = 1 + MIN(made / 8, MOST_MAPPED_AT_ONCE - 1);
        int saved_errno = errno;
        several = pages_map(count * sizeof *several);
        if (several)
            syscall(SYS_madvise, several, count * sizeof *several,
                    MADV_NOHUGEPAGE); /* Most stay untouched. */
        errno = saved_errno;
        if (!several) {
            made = 0; /* A single one may yet fit. */
            return NULL;
        }
        left = count;
    }
    made++;
    struct sites *sites = &several[--left];
    sites->mask = SITES_FIRST_UNITS - 1;
    return sites;
}

static void empty(struct sites *sites, uint64_t generation)
{
    if (sites->count)
        memset(sites->links + SITES_MOST_LINKS - 1 - sites->mask, 0,
               (sites->mask + 1) * sizeof *sites->links);
    sites->count = sites->latest = 0;
    sites->used = 1; /* The first unit stays zero, and fits no caller. */
    sites->generation = generation;
}

static void judge(struct sites *sites)
{
    bool pays = sites->hits >= HITS_PER_MISS * sites->misses;
    sites->resting = sites->rest = pays ? 0 : MIN(2 * sites->rest + MISSES_PER_VERDICT / 4, 1 << 18);
    sites->hits = sites->misses = 0;
}

/* The first way in which the caller's stack is not the site's, as a number. 0: there is none. */
static uint64_t find_difference(const union site *site, struct unwind_caller caller)
{
    if (site->fp && site->fp != caller.fp)
        return caller.fp | 1;
    const uint64_t *words = (const uint64_t *)(site + 1);
    for (size_t i = 0; i < site->units * sizeof *site / sizeof *words; i++) {
        if (!site_has_word(caller.sp, words[i]))
            return site_read(caller.sp, words[i]) << SITE_PLACE_BITS | (i + 1);
    }
    return 0;
}

static union site *follow(struct sites *sites, union site *site)
{
    *sites_successor(sites, (struct unwind_caller){ site->pc, site->sp, 0 }) = site->unit;
    sites->latest = site->unit;
    return site;
}

/* Stacks with the same caller form a tree: each is found by how it differs from those before it. */
union site *sites_search(struct sites *sites, struct unwind_caller caller)
{
    if (sites->resting)
        return NULL;
    uint64_t generation = atomic_load_explicit(&modules_generation, memory_order_acquire);
    if (sites->generation != generation)
        empty(sites, generation);
    sites->key = ~site_key(caller);
    for (int probes = 0; probes < MOST_PROBES; probes++) {
        union site *site = &sites->units[*sites_link(sites, sites->key, 0)];
        if (site->pc != caller.pc || site->sp != caller.sp)
            break;
        uint64_t difference = find_difference(site, caller);
        if (!difference) {
            sites->hits++;
            return follow(sites, site);
        }
        sites->key = (sites->key ^ difference) * 0xff51afd7ed558ccd >> 32;
    }
    return NULL;
}

static bool add_word(const struct unwind_walker *walker, uint64_t **end, const uintptr_t *slot,
                     uintptr_t value)
{
    uintptr_t distance = (uintptr_t)slot - walker->sp;
    *(*end)++ = value << SITE_PLACE_BITS | distance / WORD;
    return distance < MIN(WORD << SITE_PLACE_BITS, walker->own.high - walker->sp) && distance % WORD == 0 &&
           site_has_word(walker->sp, (*end)[-1]);
}

/* Takes the words from the cached frames. Returns false if they do not vouch for the whole stack. */
static bool fill(union site *site, struct unwind_walker *walker)
{
    const struct cached_frame *cached = walker->cache;
    for (uint32_t i = 0; i < walker->result.depth; i++, cached++)
        if (!cached->pc || walker->frames[i] <= UNWIND_ELIDED) /* Generated code comes and goes unseen. */
            return false;
    *site = (union site){ .pc = walker->pc, .sp = walker->sp };
    uint64_t *words = (uint64_t *)(site + 1), *end = words;
    for (const struct cached_frame *frame = cached - 1; frame-- > walker->cache;)
        if (!add_word(walker, &end, frame->pc_slot, frame->pc))
            return false;
    for (const struct check *check = walker_first_check(walker); check->cached < cached; check--) {
        if (check->slot == &walker->fp && check->value)
            site->fp = check->value;
        else if (end == words + MOST_WORDS || !add_word(walker, &end, check->slot, check->value))
            return false;
    }
    for (; (end - words) % 4; end++)
        *end = end[-1];
    site->units = (end - words) / 4;
    return site->units;
}

static void grow(struct sites *sites)
{
    int64_t units = sites->mask + 1;
    if (units < SITES_MOST_UNITS && spare_units >= units) {
        spare_units -= units;
        sites->mask += units;
    }
}

/* Counts a miss. Returns where to make a site, or NULL. */
static union site *find_room(struct sites *sites)
{
    if (sites->resting) {
        sites->resting--;
        return NULL;
    }
    if (++sites->misses == MISSES_PER_VERDICT)
        judge(sites);
    if (sites->generation && (sites->count == SITE_LIMIT || sites->used + MOST_WORDS / 4 > sites->mask)) {
        sites_forget(sites);
        grow(sites);
    }
    return sites->generation ? &sites->units[sites->used] : NULL;
}

static union site *keep(struct sites *sites, union site *site, uint16_t *link)
{
    site->id = ++sites->count;
    *link = site->unit = sites->used;
    sites->used += 1 + site->units;
    return site;
}

union site *sites_add(struct sites *sites, struct unwind_walker *walker)
{
    union site *site = find_room(sites);
    if (!site || walker->generation != sites->generation || walker->result.depth > MOST_WORDS ||
        !fill(site, walker))
        return NULL;
    return follow(sites, keep(sites, site, sites_link(sites, sites->key, 0)));
}

union site *sites_add_variant(struct sites *sites, const union site *site, uint64_t key)
{
    sites->hits -= sites->hits != 0;
    union site *variant = find_room(sites);
    if (!variant)
        return NULL;
    *variant = (union site){ .pc = key, .sp = site->unit };
    return keep(sites, variant, sites_variant_link(sites, site, key));
}
