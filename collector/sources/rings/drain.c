#include "collector/sources/rings/drain.h"

#include "collector/sources/rings/ingest.h"
#include "collector/sources/rings/order.h"
#include "collector/sources/rings/perf.h"
#include "collector/sources/rings/slots.h"
#include "collector/store/records.h"

#include <sys/param.h>

/* How far ahead of their turn events are queued. The rest wait in their rings. */
enum { LEAST_WINDOW = 1 << 16, WINDOW_PER_SLOT = 256 };

static uint64_t hooks_head(struct slot *slot)
{
    struct ring_reader *reader = &slot->hooks.reader;
    return ring_end(reader, atomic_load_explicit(&reader->ring->head, memory_order_acquire));
}

/* Reads each ring up to its `hooks_end`. Returns whether all have reached their goals. */
static bool read_round(struct process *process, uint32_t limit, uint32_t *waiting)
{
    struct order *order = &member_of(process)->order;
    if (order->has_gaps)
        array_each(slot, &member_of(process)->slots)
            ingest_hooks(*slot, hooks_head(*slot), order->next_number, &(uint32_t){ 0 });
    bool is_done = true;
    array_each(slot, &member_of(process)->slots)
        if (!ingest_hooks(*slot, (*slot)->hooks_end, limit, waiting))
            is_done &= (int64_t)((*slot)->hooks_goal - (*slot)->hooks.reader.position) <= 0;
    return is_done;
}

static void look_again(struct process *process)
{
    recording_show_progress();
    slots_adopt_threads(process);
    array_each(slot, &member_of(process)->slots)
        (*slot)->hooks_end = hooks_head(*slot);
}

static void read_hooks(struct process *process)
{
    struct order *order = &member_of(process)->order;
    uint32_t window = MAX(LEAST_WINDOW, WINDOW_PER_SLOT * member_of(process)->slots.count), waiting = 0;
    for (bool is_first = true;; is_first = false, look_again(process)) {
        uint32_t first = order->next_number;
        bool is_done = read_round(process, first + window, &waiting);
        if (order->queued) {
            look_again(process);
            is_done = read_round(process, order->end, &waiting);
            order_skip_gaps(order);
        }
        if (is_done)
            return;
        if (!is_first && order->next_number == first) /* Only damage leaves a gap as wide as the window. */
            order->next_number = waiting;
    }
}

static uint64_t count_news(const _Atomic uint64_t *count, _Atomic uint64_t *reported)
{
    uint64_t now = recording_clamp(*count), before = *reported;
    *reported = MAX(now, before);
    return *reported - before;
}

/* All that were lost, less the allocations. */
static uint64_t count_missed_frees(const struct process *process)
{
    return process->shared->lost.events - process->shared->lost.calls;
}

static void report_losses(struct process *process, bool is_damaged)
{
    struct member *member = member_of(process);
    const struct shared_losses *lost = &process->shared->lost;
    if (!member->is_confined && (member->is_confined = process->shared->is_confined))
        note_text(process,
                  "%s was not profiled after it installed a seccomp filter that forbids the profiler's calls",
                  process->name);
    if (!member->has_lost_timers && (member->has_lost_timers = process->shared->lost_timer_events))
        note_text(process, "some starts and stops of timers in %s were lost, so their times are wrong",
                  process->name);
    const char *runtime = process->shared->unread_runtime;
    if (!member->has_unread_runtime && (member->has_unread_runtime = *runtime))
        note_text(process, "%s has native frames only: this ringprof cannot read those of %.*s",
                  process->name, (int)sizeof process->shared->unread_runtime, runtime);
    is_damaged = !member->is_damaged && (member->is_damaged = is_damaged);
    if (is_damaged)
        note_text(process, "%s overwrote the profiler's memory, so some of its events are missing",
                  process->name);
    note_count(process, NOTE_LOST_SAMPLES, count_news(&lost->samples, &member->reported.samples));
    note_count(process, NOTE_LOST_EVENTS, count_news(&lost->events, &member->reported.events));
    struct loss loss = { count_news(&lost->time_ns, &member->reported.time_ns),
                         count_news(&lost->calls, &member->reported.calls),
                         count_news(&lost->bytes, &member->reported.bytes),
                         is_damaged || count_missed_frees(process) != member->missed_frees };
    if (loss.time_ns || loss.calls || loss.bytes || loss.has_frees)
        STAGES(on_loss, process, &loss);
}

uint64_t drain(struct process *process)
{
    if (!process->shared)
        return 0;
    uint64_t most = 0, missed_frees = count_missed_frees(process);
    array_each(item, &member_of(process)->slots) {
        struct slot *slot = *item;
        /* Loaded first, so that the start of each thread that it covers is in the other ring by now. */
        slot->samples_goal = atomic_load_explicit(&slot->shared->samples.head, memory_order_acquire);
        slot->hooks_goal = slot->hooks_end = hooks_head(slot);
        most = MAX(most, slot->hooks_goal - slot->hooks.reader.position + slot->samples_goal -
                             slot->samples.reader.position);
    }
    read_hooks(process);
    bool is_damaged = false;
    array_each(slot, &member_of(process)->slots) {
        ingest_samples(*slot, (*slot)->samples_goal);
        perf_tend(*slot);
        is_damaged |= (*slot)->hooks.reader.damaged || (*slot)->samples.reader.damaged;
    }
    report_losses(process, is_damaged);
    /* From before: a free that is missed during a drain may be of a block that the next one brings. */
    member_of(process)->missed_frees = missed_frees;
    process->is_active |= most != 0;
    return most;
}
