#include "report/model/pools.h"

#include "report/model/stacks.h"
#include "report/names/charge.h"

enum { SMALLEST_POOL = 4, IDLE_PERCENT = 90 };

/* A thread, and the stack that it was blocked in for longest. */
struct idler {
    uint32_t thread, process, node;
    int64_t blocked_ns, life_ns;
};

typedef ARRAY(struct idler) idler_list;

/* Takes the runs of one thread, from `*next` on. `sums` is by recorded stack, and is zero before and after.
 */
static struct idler measure(const struct stacks *stacks, size_t *next, int64_t *sums)
{
    const struct profile *profile = stacks->profile;
    const struct cost_run *first = &profile->runs.items[*next], *end = first;
    struct idler idler = { .thread = first->thread,
                           .process = profile->threads.items[first->thread].process };
    for (; *next < profile->runs.count && end->thread == first->thread; ++*next, end++) {
        bool is_blocked = run_is_selected(stacks, end, COLUMN_BLOCKED);
        if (!is_blocked && !run_is_selected(stacks, end, COLUMN_WALL))
            continue;
        for (uint32_t i = 0; i < end->count; i++) {
            struct cost cost = profile->costs.items[end->first + i];
            if (!is_blocked) {
                idler.life_ns += cost.value;
            } else if ((sums[cost.node] += cost.value) > idler.blocked_ns) {
                idler.blocked_ns = sums[cost.node];
                idler.node = cost.node;
            }
        }
    }
    for (const struct cost_run *run = first; run < end; run++)
        for (uint32_t i = 0; run->column == COLUMN_BLOCKED && i < run->count; i++)
            sums[profile->costs.items[run->first + i].node] = 0;
    return idler;
}

/* Threads that queue for a lock are not idle: they are what the profile should show. */
static bool waits_for_lock(const struct profile *profile, uint32_t node)
{
    static const char *const signs[] = { "mutex_lock", "mutex_timedlock", "mutex_clocklock", "rwlock_",
                                         "lock_contended" };
    for (int depth = 0; node && depth < 4; depth++, node = profile->nodes.nodes.items[node].parent) {
        const struct location *location = &profile->locations.items[profile->nodes.nodes.items[node].key];
        for (uint32_t i = 0; i < location->count; i++) {
            uint32_t function = location_frame(profile, location, i)->function;
            for (size_t sign = 0; sign < COUNT_OF(signs); sign++)
                if (strstr(function_name(profile, function), signs[sign]))
                    return true;
        }
    }
    return false;
}

static int by_pool_and_length(const void *left, const void *right)
{
    const struct idler *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: COMPARE(a->node, b->node) ?: COMPARE(b->blocked_ns, a->blocked_ns) ?: COMPARE(a->thread, b->thread);
}

/* A thread that is made for one request and waits for its answer is not idle either. */
static void find_idlers(const struct stacks *stacks, idler_list *idlers)
{
    const struct profile *profile = stacks->profile;
    int64_t *sums = xcalloc(profile->nodes.nodes.count, sizeof *sums);
    int64_t *longest = xcalloc(profile->processes.count, sizeof *longest);
    for (size_t next = 0; next < profile->runs.count;) {
        struct idler idler = measure(stacks, &next, sums);
        longest[idler.process] =
            idler.life_ns > longest[idler.process] ? idler.life_ns : longest[idler.process];
        if (idler.node && idler.blocked_ns >= idler.life_ns / 100 * IDLE_PERCENT &&
            !(profile->threads.items[idler.thread].flags & THREAD_MAIN))
            array_push(idlers, idler);
    }
    size_t kept = 0;
    array_each(idler, idlers)
        if (idler->life_ns >= longest[idler->process] / 2)
            idlers->items[kept++] = *idler;
    idlers->count = kept;
    array_sort(idlers, by_pool_and_length);
    free(longest);
    free(sums);
}

void pools_find(struct stacks *stacks)
{
    if (stacks->filter->idle || stacks->filter->threads.count)
        return;
    struct pools *pools = &stacks->pools;
    idler_list idlers = { 0 };
    find_idlers(stacks, &idlers);
    for (size_t first = 0, end = 0, most = 0; first < idlers.count; first = end) {
        const struct idler *kept = &idlers.items[first];
        while (end < idlers.count && idlers.items[end].process == kept->process &&
               idlers.items[end].node == kept->node)
            end++;
        if (end - first < SMALLEST_POOL || waits_for_lock(stacks->profile, kept->node))
            continue;
        if (!pools->idle_nodes)
            pools->idle_nodes = xcalloc(stacks->profile->threads.count, sizeof *pools->idle_nodes);
        for (const struct idler *idler = kept + 1; idler < idlers.items + end; idler++) {
            pools->idle_nodes[idler->thread] = idler->node;
            pools->left_out_ns += idler->blocked_ns;
            pools->thread_count++;
        }
        if (end - first > most) {
            most = end - first;
            pools->largest = kept->node;
        }
    }
    array_free(&idlers);
}

void pools_note(const struct stacks *stacks)
{
    const struct pools *pools = &stacks->pools;
    if (!pools->thread_count)
        return;
    /* The innermost function that is not the standard library's. */
    uint32_t node = stacks->node_of[pools->largest];
    while (node && stacks->nodes.items[node].parent &&
           stacks->profile->functions.items[stacks->nodes.items[node].function].origins & ORIGIN_STANDARD)
        node = stacks->nodes.items[node].parent;
    profile_note(
        stacks->profile,
        "an idle pool counts as one thread, which leaves out %s of %s threads' waiting%s%s; --idle shows it",
        amount(UNIT_NANOSECONDS, pools->left_out_ns).text,
        amount(UNIT_COUNT, (int64_t)pools->thread_count).text, node ? ", mostly in " : "",
        node ? stacks_name(stacks, node) : "");
}
