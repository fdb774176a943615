#include "collector/analyses/waits/wakes.h"

#include "common/base/sort.h"

#include <sys/param.h>

void wakes_sort(wake_list *wakes)
{
    array_sort_by_key(wakes);
}

/* The nearest to the wait's end. A woken thread may wait for a CPU, so a wake may come well before that end,
 * but no later than the look that found it over. */
void wakes_find_ender(const wake_list *wakes, struct one_wait *wait)
{
    enum { LARGEST_OBJECT = sizeof(pthread_cond_t) };
    if (!awaited_is_futex(wait->awaited.kind) || wait->flags & WAIT_TIMED)
        return;
    uint64_t futex = wait->awaited.number, end_ns = wait->start_ns + wait->length_ns, best_ns = UINT64_MAX;
    for (size_t i = count_up_to(wakes->items, wakes->count, sizeof *wakes->items, futex);
         i-- && futex - wakes->items[i].address < LARGEST_OBJECT;) {
        const struct wake *wake = &wakes->items[i];
        uint64_t off_ns = MAX(wake->time_ns, end_ns) - MIN(wake->time_ns, end_ns);
        bool is_in_time = wake->time_ns > end_ns ? off_ns <= wait->doubt_ns
                                                 : wake->time_ns >= wait->start_ns &&
                                                       off_ns <= wait->doubt_ns + LONGEST_WAKING_NS;
        if (futex - wake->address < wake->size && is_in_time && off_ns < best_ns) {
            best_ns = off_ns;
            wait->ender = wake->tid;
            wait->ender_stack = wake->stack;
            wait->flags &= ~WAIT_HELD;
        }
    }
}
