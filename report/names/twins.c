#include "report/names/twins.h"

#include "common/base/sort.h"

/* The ends of a shorter one are not known well enough to say that no timed wait was at the same time. */
enum { LEAST_PLACED_NS = 20000000 };

static int by_thread_and_time(const void *left, const void *right)
{
    const struct timed_wait *a = left, *b = right;
    return COMPARE(a->wait->thread, b->wait->thread) ?: COMPARE(a->end_ns, b->end_ns);
}

static uint64_t lock_of(const struct one_wait *wait)
{
    return wait->variable ?: wait->number;
}

void timed_waits_find(struct timed_waits *timed, const struct profile *profile)
{
    *timed = (struct timed_waits){ .profile = profile,
                                   .firsts = xcalloc(profile->threads.count + 1, sizeof(size_t)),
                                   .longest_merged_ns = xcalloc(profile->threads.count, sizeof(uint64_t)),
                                   .processes = xcalloc(profile->processes.count, sizeof(bool)) };
    array_each(wait, &profile->waits) {
        if (!(wait->flags & WAIT_TIMED))
            continue;
        uint32_t process = profile->threads.items[wait->thread].process;
        uint64_t *longest_ns = &timed->longest_merged_ns[wait->thread];
        *longest_ns = MAX(*longest_ns, wait->others ? wait->end_ns - wait->start_ns : 0);
        timed->processes[process] = true;
        *idmap_at(&timed->locks, process, lock_of(wait)) = 1;
        array_push(&timed->waits, (struct timed_wait){ wait->end_ns, wait });
        timed->firsts[wait->thread + 1]++;
    }
    for (size_t thread = 0; thread < profile->threads.count; thread++)
        timed->firsts[thread + 1] += timed->firsts[thread];
    array_sort(&timed->waits, by_thread_and_time);
}

void timed_waits_free(struct timed_waits *timed)
{
    array_free(&timed->waits);
    idmap_free(&timed->locks);
    free(timed->firsts);
    free(timed->longest_merged_ns);
    free(timed->processes);
}

/* How much of it the thread spent in timed waits. Only so many are looked at as a real one can hold. */
static uint64_t overlap_ns(const struct timed_waits *timed, const struct one_wait *wait)
{
    enum { MOST_INSIDE = 16 };
    size_t first = timed->firsts[wait->thread], end = timed->firsts[wait->thread + 1];
    first += count_up_to(timed->waits.items + first, end - first, sizeof *timed->waits.items, wait->start_ns);
    uint64_t sum_ns = 0;
    for (size_t i = first; i < MIN(end, first + MOST_INSIDE); i++) {
        const struct one_wait *other = timed->waits.items[i].wait;
        if (other->start_ns >= wait->end_ns)
            break;
        sum_ns += MIN(other->end_ns, wait->end_ns) - MAX(other->start_ns, wait->start_ns);
    }
    return sum_ns;
}

bool is_twin(const struct timed_waits *timed, const struct one_wait *wait, bool is_hooked)
{
    uint32_t process = timed->profile->threads.items[wait->thread].process;
    if (!timed->processes[process] || !awaited_is_futex(wait->kind))
        return false;
    uint64_t length_ns = wait->end_ns - wait->start_ns;
    if (length_ns >= LEAST_PLACED_NS && timed->longest_merged_ns[wait->thread] < length_ns / 2)
        return overlap_ns(timed, wait) > length_ns / 4;
    return is_hooked || idmap_get(&timed->locks, process, lock_of(wait));
}
