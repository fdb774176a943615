/* emit.h: writes events to the calling thread's rings. Signal-safe. Keeps errno. */
#pragma once

#include "preload/state.h"

_Static_assert(UNWIND_ELIDED == FRAME_ELIDED, "frames are sent as they are");

/* The hook ring waits for a collector that makes progress; the sample ring never waits. NULL: there is no
 * room. */
uint64_t *emit_make_room(struct thread *thread, struct channel *channel, uint32_t words);

/* Whether the collector is still there. If it is not, the process stops recording. */
bool emit_collector_lives(void);

static inline uint64_t *emit_reserve(struct thread *thread, struct channel *channel, uint32_t words)
{
    uint64_t *event = ring_reserve(&channel->writer, words);
    return likely(event) ? event : emit_make_room(thread, channel, words);
}

/* Reserves an event of `fixed` words, head included, and the stack's new frames, and writes those frames. The
 * caller fills in the rest, with `*head` added to its head, and calls emit_commit(). */
static inline uint64_t *emit_reserve_stack(struct thread *thread, struct channel *channel, uint32_t fixed,
                                           const struct unwind_stack *stack, uint64_t *head)
{
    uint32_t kept = stack->kept < channel->known ? stack->kept : channel->known;
    if (unlikely(stack->truncated != channel->truncated))
        kept = 0;
    uint32_t fresh = stack->depth - kept;
    uint64_t *event = emit_reserve(thread, channel, fixed + fresh);
    if (unlikely(!event)) {
        channel->known = kept;
        return NULL;
    }
    for (uint32_t i = 0; i < fresh; i++) {
        event[fixed + i] = stack->frames[kept + i];
        __asm__(""); /* A few words: keeps the compiler from calling memcpy. */
    }
    channel->known = stack->depth;
    channel->truncated = stack->truncated;
    *head = event_head(0, fixed + fresh, 0) | event_stack_bits(kept, stack->truncated);
    return event;
}

static inline void emit_commit(struct channel *channel, uint64_t *event, uint64_t head)
{
    event[0] = head;
    ring_commit(&channel->writer, event_words(head));
}

/* Sends an event with no stack through the hook ring. The caller is INSIDE_US. */
bool emit_event(struct thread *thread, enum event_kind kind, uint32_t value, const void *payload,
                size_t bytes);
