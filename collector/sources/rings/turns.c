#include "collector/sources/rings/turns.h"

#include "collector/sources/rings/ingest.h"
#include "collector/sources/rings/spill.h"
#include "collector/sources/rings/stream.h"

#include <sys/param.h>

/* A waiting writer gets room back after this many words. */
enum { RELEASE_WORDS = 8192 };

_Static_assert((EVENT_ALLOCATE_AGAIN ^ EVENT_FREE) == 1, "one bit tells them apart");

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

/* Frees, and allocations at sites, come in long runs of two words each. Takes one as far as it is plain. */
static void take_run(struct slot *slot, uint64_t end, uint32_t turn)
{
    struct ring_reader *reader = &slot->hooks.reader;
    uint64_t offset = reader->position & (reader->capacity - 1), site_count = slot->sites.count;
    const volatile uint64_t *event = reader->data + offset;
    const uint32_t *sites = slot->sites.items;
    struct heap_event *first = batch.events + batch.count, *typed = first,
                      *last = first + MIN(MIN(end - reader->position, reader->capacity - offset) / 2,
                                          COUNT_OF(batch.events) - batch.count);
    struct thread *thread = slot->thread;
    uint64_t usual = event_head(EVENT_ALLOCATE_AGAIN, 2, turn), either = EVENT_ALLOCATE_AGAIN ^ EVENT_FREE;
    for (; typed < last; typed++, event += 2) {
        __builtin_prefetch((const uint64_t *)event + 128);
        uint64_t head = event[0], word = event[1], site = event_kept(head);
        if (unlikely(((head ^ usual) & ~(either | event_site_bits(SITE_COUNT - 1))) || site >= site_count))
            break;
        uint64_t is_free = (head ^ usual) & either, size = word >> AGAIN_ADDRESS_BITS & (is_free - 1);
        *typed = (struct heap_event){ word ^ size << AGAIN_ADDRESS_BITS, size, thread, sites[site],
                                      .kind = is_free ? EVENT_FREE : EVENT_ALLOCATE };
    }
    batch.count += typed - first;
    reader->position += 2 * (typed - first);
}

static void take_heap_event(struct slot *slot, const uint64_t *event, uint64_t head)
{
    enum event_kind kind = event_kind(head);
    struct heap_event typed = { .address = event[1],
                                .thread = slot->thread,
                                .kind = kind,
                                .space = event_space(head),
                                .is_after_others = head & EVENT_AFTER_OTHERS };
    if (kind != EVENT_FREE && kind != EVENT_RESIZE_FAILED) {
        typed.size = event[2];
        if (kind != EVENT_UNMAP && kind != EVENT_COMMIT)
            typed.stack = stream_read_stack(slot->process, &slot->hooks, event, head);
    }
    batch.events[batch.count++] = typed;
}

ALWAYS_INLINE bool take_events(struct slot *slot, uint64_t end, uint32_t *turn, bool takes_turn)
{
    struct ring_reader *reader = &slot->hooks.reader;
    for (uint64_t head;;) {
        if (takes_turn && slot->sites.count)
            take_run(slot, end, *turn);
        bool is_due = slot_read_so_far(slot) - slot->released > RELEASE_WORDS;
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
        } else if (!takes_turn || event_value(head) != *turn) {
            reader->position -= event_words(head);
            *turn = event_value(head);
            return true;
        } else if (event_kind(head) != EVENT_ALLOCATE_AGAIN) {
            take_heap_event(slot, event, head);
        } else { /* It is the first of a lap, or it makes no sense. */
            uint64_t after = reader->position;
            reader->position -= event_words(head);
            take_run(slot, after, *turn);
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
