#include "collector/sources/rings/turns.h"

#include "collector/sources/rings/ingest.h"
#include "collector/sources/rings/spill.h"
#include "collector/sources/rings/stream.h"

#include <sys/param.h>

/* A waiting writer gets room back after this many words. */
enum { RELEASE_WORDS = 8192 };

static struct {
    size_t count;
    struct heap_event events[256];
} batch;

void turns_flush(void)
{
    if (batch.count)
        STAGES(on_heap, batch.events->thread->process, batch.events, batch.count);
    batch.count = 0;
}

void turns_release(struct slot *slot)
{
    if (slot->released != slot_read_so_far(slot))
        ring_release(&slot->hooks.reader);
    slot->released = slot_read_so_far(slot);
}

/* Short events come in long runs. */
static void take_run(struct slot *slot, uint64_t end)
{
    struct ring_reader *reader = &slot->hooks.reader;
    uint64_t offset = reader->position & (reader->capacity - 1), site_count = slot->sites.count;
    uint64_t upper = (uint64_t)slot->upper_half << 32;
    const volatile uint64_t *first = reader->data + offset, *event = first,
                            *last = first + MIN(MIN(end - reader->position, reader->capacity - offset),
                                                COUNT_OF(batch.events) - batch.count);
    const uint32_t *sites = slot->sites.items;
    struct heap_event *typed = batch.events + batch.count;
    struct thread *thread = slot->thread;
    for (; event < last; typed++, event++) {
        __builtin_prefetch((const uint64_t *)event + 128);
        uint64_t head = *event, site = event_kept(head);
        if (unlikely((head & EVENT_SORT_MASK) != EVENT_SHORT || site >= site_count))
            break;
        *typed = (struct heap_event){ upper | event_value(head), event_short_size(head), thread, sites[site],
                                      .kind = site ? EVENT_ALLOCATE : EVENT_FREE };
        if (event + 1 < last && event[1] == event_short(event_value(head), 0, 0) && site) {
            typed->is_freed = true;
            event++;
        }
    }
    batch.count = typed - batch.events;
    reader->position += event - first;
}

static void take_heap_event(struct slot *slot, const uint64_t *event, uint64_t head)
{
    enum event_kind kind = event_kind(head);
    struct heap_event typed = { .address = event[1],
                                .thread = slot->thread,
                                .kind = kind,
                                .space = event_space(head),
                                .is_after_others = head & EVENT_AFTER_OTHERS };
    if (kind == EVENT_ALLOCATE_AGAIN) {
        uint32_t site = event_kept(head);
        if (unlikely(!site || site >= slot->sites.count)) {
            slot->hooks.reader.damaged = true;
            return;
        }
        typed.kind = EVENT_ALLOCATE;
        typed.stack = slot->sites.items[site];
        typed.size = typed.address >> AGAIN_ADDRESS_BITS;
        typed.address ^= typed.size << AGAIN_ADDRESS_BITS;
    } else if (kind != EVENT_FREE && kind != EVENT_RESIZE_FAILED) {
        typed.size = event[2];
        if (kind != EVENT_UNMAP && kind != EVENT_COMMIT)
            typed.stack = stream_read_stack(slot->process, &slot->hooks, event, head);
    }
    slot->turn = event_value(head);
    slot->upper_half = typed.address >> 32;
    batch.events[batch.count++] = typed;
}

static uint32_t turn_of(const struct slot *slot, uint64_t head)
{
    return event_kind(head) == EVENT_SHORT ? slot->turn : event_value(head);
}

ALWAYS_INLINE bool take_events(struct slot *slot, uint64_t end, uint32_t *turn, bool takes_turn)
{
    struct ring_reader *reader = &slot->hooks.reader;
    for (uint64_t head;;) {
        if (takes_turn && likely(slot->thread))
            take_run(slot, end);
        /* Just after a pad, the words are many, but a writer with short laps would wake to hardly any room.
         */
        bool is_due = slot_read_so_far(slot) - slot->released > RELEASE_WORDS &&
                      (reader->position & (reader->capacity - 1)) > RING_LEAST_LAP;
        if (is_due || batch.count == COUNT_OF(batch.events)) {
            turns_flush();
            if (is_due)
                turns_release(slot);
            continue;
        }
        const uint64_t *event = ring_next(reader, end, &head);
        if (!event)
            return false;
        __builtin_prefetch(event + 64);
        if (unlikely(!event_is_of_heap(head) || !event_is_whole(head) || !slot->thread)) {
            if (event_kind(head) != EVENT_SITE)
                turns_flush();
            ingest_event(slot, event, head, end);
        } else if (!takes_turn || turn_of(slot, head) != *turn) {
            reader->position -= event_words(head);
            *turn = turn_of(slot, head);
            return true;
        } else if (event_kind(head) != EVENT_SHORT) {
            take_heap_event(slot, event, head);
        } else { /* It is the first of a lap, or it makes no sense. */
            uint64_t after = reader->position--;
            take_run(slot, after);
            reader->damaged |= reader->position != after;
            reader->position = after;
        }
    }
}

/* The reader goes through each spilled run as if that were still in its place. */
static __attribute__((noinline)) bool take_spilled(struct slot *slot, uint64_t end, uint32_t *turn,
                                                   bool takes_turn)
{
    struct ring_reader *reader = &slot->hooks.reader;
    bool has_stopped = false;
    for (const struct spilled *run;
         !has_stopped && (run = slot->spilled) && (int64_t)(end - run->start) > 0;) {
        if ((int64_t)(run->start - reader->position) > 0)
            reader->position = run->start;
        reader->data =
            (const uint64_t *)((uintptr_t)run->words - run->start % reader->capacity * sizeof(uint64_t));
        bool is_all = (int64_t)(end - run->end) >= 0;
        has_stopped = take_events(slot, is_all ? run->end : end, turn, takes_turn);
        if (!is_all)
            break;
        if (!has_stopped) {
            spill_drop_first(slot);
            spill_if_wanted();
        }
    }
    reader->data = slot_hook_words(slot->shared);
    return has_stopped;
}

ALWAYS_INLINE bool take_hooks(struct slot *slot, uint64_t end, uint32_t *turn, bool takes_turn)
{
    if (unlikely(slot->spilled) && take_spilled(slot, end, turn, takes_turn))
        return true;
    return !slot->spilled && (int64_t)(end - slot->hooks.reader.position) > 0 &&
           take_events(slot, end, turn, takes_turn);
}

bool turns_find_next(struct slot *slot, uint64_t end, uint32_t *turn)
{
    return take_hooks(slot, end, turn, false);
}

bool turns_take(struct slot *slot, uint64_t end, uint32_t *turn)
{
    return take_hooks(slot, end, turn, true);
}
