/* deadlocks.c: finds threads that wait for each other's locks, or for each other's end. */
#include "report/query/waits.h"

enum {
    DYING_NS = 500000000, /* A process that is killed wakes its threads, and may take a while to end. */
    EXITING_NS = 50000000,
    MOST_CYCLES = 3,
    MOST_NAMED = 6,
};

static bool lasted(const struct profile *profile, const struct one_wait *wait)
{
    enum ending ending = profile->processes.items[profile->threads.items[wait->thread].process].ending;
    return wait->end_ns + (ending == ENDING_EXIT || ending == ENDING_QUICK ? EXITING_NS : DYING_NS) >=
           thread_end_ns(profile, wait->thread);
}

/* By thread: the wait that it never left, if a holder is known. The caller frees the result. */
static const struct one_wait **last_waits(const struct profile *profile)
{
    const struct one_wait **last = xcalloc(profile->threads.count, sizeof(const struct one_wait *));
    array_each(wait, &profile->waits)
        if (!(wait->flags & WAIT_TIMED) && (!last[wait->thread] || wait->end_ns > last[wait->thread]->end_ns))
            last[wait->thread] = wait;
    for (uint32_t id = 0; id < profile->threads.count; id++)
        if (last[id] && (!(last[id]->flags & WAIT_HELD) || profile->threads.items[id].end_ns ||
                         !lasted(profile, last[id])))
            last[id] = NULL;
    /* A thread that has got past a mutex of its own uses it as a gate, which others open. */
    array_each(wait, &profile->waits)
        if (wait->flags & WAIT_HELD && wait->ender == profile->threads.items[wait->thread].tid &&
            last[wait->thread] && last[wait->thread] != wait && last[wait->thread]->name == wait->name)
            last[wait->thread] = NULL;
    return last;
}

/* Holders are all read again as each slice ends. Unless that happened during all the waits, one may be out of
 * date. */
static bool was_seen_at_once(const struct profile *profile, uint64_t start_ns, uint64_t end_ns)
{
    array_each(slice, &profile->slices)
        if (slice->start_ns > start_ns && slice->end_ns <= end_ns)
            return true;
    return false;
}

static bool note_cycle(const struct waits *waits, const struct one_wait **last, uint32_t first)
{
    struct profile *profile = waits->waiters.profile;
    const char *text = thread_label(profile, first);
    uint64_t start_ns = 0, end_ns = UINT64_MAX;
    size_t count = 0;
    uint32_t id = first;
    do {
        const struct one_wait *wait = last[id];
        if (!wait)
            return false;
        start_ns = MAX(start_ns, wait->start_ns);
        end_ns = MIN(end_ns, wait->end_ns);
        id = waits_ender(waits, wait);
        if (count++ < MOST_NAMED)
            text = profile_format(profile, "%s%s waits for %s%s %s", text, count > 1 ? ", which" : "",
                                  wait->is_lock ? wait->name : "the end", wait->is_lock ? ", held by" : " of",
                                  thread_label(profile, id));
    } while (id != first);
    if (!was_seen_at_once(profile, start_ns, end_ns))
        return false;
    profile_note(profile, "deadlock since %s: %s%s", duration(start_ns).text, text,
                 count > MOST_NAMED ? profile_format(profile, ", and so on round %zu threads", count) : "");
    return true;
}

void waits_note_deadlocks(const struct waits *waits)
{
    const struct profile *profile = waits->waiters.profile;
    const struct one_wait **last = last_waits(profile);
    uint32_t *reached_from = xcalloc(profile->threads.count, sizeof *reached_from), cycles = 0;
    for (uint32_t start = 1; start < profile->threads.count && cycles < MOST_CYCLES; start++) {
        uint32_t id = start;
        for (; last[id] && !reached_from[id]; id = waits_ender(waits, last[id]))
            reached_from[id] = start;
        if (reached_from[id] == start &&
            waits->waiters.selection.processes[profile->threads.items[id].process])
            cycles += note_cycle(waits, last, id);
    }
    free(reached_from);
    free(last);
}
