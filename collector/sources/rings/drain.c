#include "collector/sources/rings/drain.h"

#include "collector/sources/rings/ingest.h"
#include "collector/sources/rings/perf.h"
#include "collector/sources/rings/slots.h"
#include "collector/sources/rings/turns.h"
#include "collector/store/records.h"

#include <sys/param.h>

static uint64_t hooks_head(struct slot *slot)
{
    struct ring_reader *reader = &slot->hooks.reader;
    uint64_t head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
    if (!slot->spilled)
        return ring_end(reader, head);
    return head - slot->released <= reader->capacity ? head : slot->released;
}

/* A ring whose next event is of the heap. */
struct waiting {
    struct slot *slot;
    uint32_t turn;
};

static ARRAY(struct waiting) queue; /* A binary heap, with the earliest turn first. */

/* Their numbers wrap. */
static bool turn_is_before(uint32_t turn, uint32_t other)
{
    return (int32_t)(turn - other) < 0;
}

static bool is_short_of_goal(const struct slot *slot)
{
    return (int64_t)(slot->hooks_goal - slot->hooks.reader.position) > 0;
}

static void sink(size_t at)
{
    struct waiting *items = queue.items, sinking = items[at];
    for (size_t child; (child = 2 * at + 1) < queue.count; at = child) {
        child += child + 1 < queue.count && turn_is_before(items[child + 1].turn, items[child].turn);
        if (!turn_is_before(items[child].turn, sinking.turn))
            break;
        items[at] = items[child];
    }
    items[at] = sinking;
}

/* Returns how many are short of their goals. */
static size_t fill_queue(struct process *process)
{
    size_t count = 0;
    queue.count = 0;
    recording_show_progress();
    slots_adopt_threads(process);
    array_each(slot, &member_of(process)->slots)
        (*slot)->hooks_end = hooks_head(*slot);
    array_each(slot, &member_of(process)->slots) {
        uint32_t turn;
        if (turns_find_next(*slot, (*slot)->hooks_end, &turn)) {
            array_push(&queue, (struct waiting){ *slot, turn });
            count += is_short_of_goal(*slot);
        }
    }
    for (size_t at = queue.count / 2; at--;)
        sink(at);
    return count;
}

static void read_hooks(struct process *process)
{
    for (size_t short_count = fill_queue(process); short_count;) {
        struct waiting *first = queue.items;
        struct slot *slot = first->slot;
        short_count -= is_short_of_goal(slot);
        uint64_t end = short_count ? slot->hooks_end : slot->hooks_goal;
        if (!turns_take(slot, end, &first->turn))
            *first = queue.items[--queue.count];
        else
            short_count += is_short_of_goal(slot);
        sink(0);
    }
    turns_flush();
    array_each(slot, &member_of(process)->slots)
        turns_release(*slot);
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
        slot->hooks_goal = hooks_head(slot);
        most = MAX(most, slot->hooks_goal - slot->hooks.reader.position + slot->samples_goal -
                             slot->samples.reader.position);
    }
    if (most)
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
