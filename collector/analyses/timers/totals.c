/* totals.c: turns the ticks of a slice into the records of each timer's calls and times. */
#include "collector/analyses/timers/tally.h"
#include "collector/store/records.h"
#include "collector/system/counter.h"

/* Running timers are charged as they go, and stopped when their thread has ended. */
static void catch_up(struct thread *thread)
{
    struct thread_timers *timers = thread_timers(thread);
    const struct process *process = thread->process;
    if (timers->running.count == 1)
        return;
    uint64_t end_ns = thread->end_ns ?: process->is_ended ? process->end_ns : 0;
    bool is_over = end_ns || thread->has_left;
    uint64_t ticks = end_ns ? counter_ticks_at(end_ns) : counter_marked_ticks();
    if (is_over && process->resident_bytes)
        timers->resident_bytes = process->resident_bytes;
    tally_stop(thread, is_over ? 0 : UINT32_MAX, ticks > timers->ticks ? ticks : timers->ticks);
}

/* A place that only the thread's creator has started has no tally here, and gets none of its time. */
static void add_up(struct thread_timers *timers)
{
    for (size_t i = 0; i < timers->dirty.count; i++) {
        struct tally *tally = &timers->tallies.items[timers->dirty.items[i]];
        if (!tally->place || tally->self_ticks <= 0)
            continue;
        tally->self_ns = counter_ns(tally->self_ticks);
        tally->self_ticks = 0;
        for (uint32_t place = tally->place, index; place && (index = idmap_get(&timers->by_place, 0, place));
             place = labels.tree.places.items[place].parent)
            tally_touch(timers, index)->inclusive_ns += tally->self_ns;
    }
}

struct total {
    const struct thread *thread;
    struct tally *tally;
};

static int by_first_use(const void *a, const void *b)
{
    const struct total *left = a, *right = b;
    const uint64_t *ticks = first_ticks.items;
    return COMPARE(ticks[left->tally->place], ticks[right->tally->place])
               ?: COMPARE(left->thread->serial, right->thread->serial);
}

static void write_total(const struct thread *thread, struct tally *tally)
{
    struct record_timer_total total = {
        0, tally->place, tally->calls, tally->inclusive_ns, tally->self_ns, tally->resident_bytes
    };
    record_add((struct pending){
        { RECORD_TIMER_TOTAL, .timer_total = total }, .thread = thread, .modes = MODE_TIMERS });
    *tally = (struct tally){ .place = tally->place, .self_ticks = tally->self_ticks };
}

void totals_end_slice(struct process *process, const struct slice *slice)
{
    static ARRAY(struct total) totals;
    (void)slice;
    if (!process_timers_if_any(process))
        return;
    totals.count = 0;
    array_each(thread, &process->threads) {
        struct thread_timers *timers = thread_timers_if_any(*thread);
        if (!timers)
            continue;
        catch_up(*thread);
        add_up(timers);
        array_each(index, &timers->dirty)
            if (*index)
                array_push(&totals, (struct total){ *thread, &timers->tallies.items[*index] });
        timers->dirty.count = 0;
    }
    /* The rings are read one after another, so the store's order is not that of time. */
    array_sort(&totals, by_first_use);
    array_each(total, &totals)
        write_total(total->thread, total->tally);
}
