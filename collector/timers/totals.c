#include "collector/output/notes.h"
#include "collector/timers/clock.h"
#include "collector/timers/tally.h"

uint32_t timers_define(struct sink *sink, uint32_t place)
{
    if (!place || !(sink->modes & MODE_TIMERS))
        return 0;
    array_extend(&sink->timers, place + 1);
    if (!sink->timers.items[place]) {
        struct record_timer timer = { timers_define(sink, timer_catalog.tree.places.items[place].parent),
                                      text_bytes(timers_name(place)) };
        sink->timers.items[place] =
            profile_writer_put(sink->writer, &(struct record){ RECORD_TIMER, .timer = timer });
    }
    return sink->timers.items[place];
}

/* Running timers are charged as they go, and stopped when their thread has ended. */
static bool catch_up(struct thread *thread)
{
    struct thread_timers *timers = thread->timers;
    const struct process *process = thread->process;
    if (timers->running.count == 1)
        return false;
    uint64_t end_ns = thread->end_ns ?: process->is_ended ? process->end_ns : 0;
    bool is_over = end_ns || thread->has_left;
    uint64_t ticks = end_ns ? timer_clock_ticks_at(end_ns) : timer_clock_marked_ticks();
    if (is_over && process->resident_bytes)
        timers->resident_bytes = process->resident_bytes;
    tally_stop(thread, is_over ? 0 : UINT32_MAX, ticks > timers->ticks ? ticks : timers->ticks);
    return !is_over;
}

/* A place that only the thread's creator has started has no tally here, and gets none of its time. */
static void add_up(struct thread_timers *timers)
{
    for (size_t i = 0; i < timers->dirty.count; i++) {
        struct tally *tally = &timers->tallies.items[timers->dirty.items[i]];
        if (!tally->place || tally->self_ticks <= 0)
            continue;
        tally->self_ns = timer_clock_ns(tally->self_ticks);
        tally->self_ticks = 0;
        for (uint32_t place = tally->place, index; place && (index = idmap_get(&timers->by_place, 0, place));
             place = timer_catalog.tree.places.items[place].parent)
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
    const uint64_t *ticks = timer_catalog.first_ticks.items;
    return COMPARE(ticks[left->tally->place], ticks[right->tally->place])
               ?: COMPARE(left->thread->serial, right->thread->serial);
}

static void write_total(const struct thread *thread, struct tally *tally)
{
    array_each(sink, &sinks)
        if (sink_modes(*sink, thread) & MODE_TIMERS) {
            struct record_timer_total total = { sink_thread(*sink, thread, false),
                                                timers_define(*sink, tally->place),
                                                tally->calls,
                                                tally->inclusive_ns,
                                                tally->self_ns,
                                                tally->resident_bytes };
            sink_put_in_slice(*sink, &(struct record){ RECORD_TIMER_TOTAL, .timer_total = total });
        }
    *tally = (struct tally){ .place = tally->place, .self_ticks = tally->self_ticks };
}

bool timers_write(struct process *process)
{
    static ARRAY(struct total) totals;
    totals.count = 0;
    bool some_run = false;
    if (!process->timer_names.count)
        return false;
    array_each(thread, &process->threads) {
        struct thread_timers *timers = (*thread)->timers;
        if (!timers)
            continue;
        some_run |= catch_up(*thread);
        add_up(timers);
        array_each(index, &timers->dirty)
            if (*index)
                array_push(&totals, (struct total){ *thread, &timers->tallies.items[*index] });
        timers->dirty.count = 0;
    }
    /* The rings are read one after another, so the catalog's order is not that of time. */
    array_sort(&totals, by_first_use);
    array_each(total, &totals)
        write_total(total->thread, total->tally);
    return some_run;
}

void timers_report_losses(struct process *process)
{
    if (!process->has_lost_timers && (process->has_lost_timers = process->shared->lost_timer_events))
        note_text(process, "some starts and stops of timers in %s were lost, so their times are wrong",
                  process->name);
}
