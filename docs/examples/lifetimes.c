/* lifetimes.c: how long blocks live, counted in the allocations that are made meanwhile. Many short lives
 * call for a stack buffer or an arena.
 *
 *     ringprof collect lifetimes.c ./app */
#include <inttypes.h>
#include <ringprof_monitor.h>
#include <search.h>
#include <stdlib.h>

enum { DECADES = 20 };

struct block {
    uint32_t process;
    uint64_t address, birth;
};

struct lifetimes {
    void *live; /* A tsearch() tree of blocks. */
    uint64_t allocations, frees, counts[DECADES];
};

static int compare(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static void allocated(struct lifetimes *lifetimes, struct block key)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        abort();
    *block = key;
    struct block **stored = tsearch(block, &lifetimes->live, compare);
    if (!stored)
        abort();
    if (*stored != block) /* An earlier program with this pid had the address. */
        free(block);
    (*stored)->birth = ++lifetimes->allocations;
}

static void freed(struct lifetimes *lifetimes, struct block key)
{
    struct block **stored = tfind(&key, &lifetimes->live, compare);
    if (!stored)
        return;
    struct block *block = *stored;
    int decade = 0;
    for (uint64_t age = lifetimes->allocations - block->birth; age; age /= 10)
        decade++;
    lifetimes->counts[decade]++;
    lifetimes->frees++;
    tdelete(&key, &lifetimes->live, compare);
    free(block);
}

void *monitor_initialize(void)
{
    static struct lifetimes lifetimes;
    return &lifetimes;
}

enum ringprof_next monitor_filter(const struct ringprof_event *event, void *accumulator)
{
    struct block key = { event->process, event->address, 0 };
    if (event->kind == RINGPROF_EVENT_ALLOC)
        allocated(accumulator, key);
    else if (event->kind == RINGPROF_EVENT_FREE)
        freed(accumulator, key);
    return RINGPROF_CONTINUE;
}

void monitor_post_process(void *accumulator, FILE *result)
{
    const struct lifetimes *lifetimes = accumulator;
    fprintf(result, "%12s  %s\n", "blocks", "were freed");
    uint64_t limit = 1;
    for (int decade = 0; decade < DECADES; decade++, limit *= 10)
        if (lifetimes->counts[decade] && !decade)
            fprintf(result, "%12" PRIu64 "  before the next allocation\n", lifetimes->counts[decade]);
        else if (lifetimes->counts[decade])
            fprintf(result, "%12" PRIu64 "  within %" PRIu64 " allocations\n", lifetimes->counts[decade],
                    limit);
    fprintf(result, "%12" PRIu64 "  never\n", lifetimes->allocations - lifetimes->frees);
}
