/* heap.h: records allocations and frees for the hooks of the allocator, of mappings and of pools. Keeps
 * errno.
 *
 * A free is numbered before the real call and an allocation after it, so an address that passes between
 * threads is always freed first. Room is reserved before a number is taken, so the numbers have no gaps. */
#pragma once

#include "preload/heap/sampling.h"
#include "preload/heap/stale.h"
#include "preload/ring/emit.h"
#include "preload/runtimes/stacks.h"
#include "preload/session/session.h"

/* Whether a hook should record. When it should not, it only passes the call on. */
static inline bool heap_is_watched(void)
{
    return process_records(MODE_ALLOCATIONS) && !local.inside;
}

/* The same for a hook that gives memory back. */
static inline bool heap_frees_are_watched(void)
{
    return process_records(MODE_ALLOCATIONS | MODE_FREES) && !local.inside;
}

static inline uint32_t heap_take_number(void)
{
    if (!is_single_threaded())
        return atomic_fetch_add_explicit(&process.heap_number, 1, memory_order_acq_rel);
    uint32_t number = atomic_load_explicit(&process.heap_number, memory_order_relaxed);
    atomic_store_explicit(&process.heap_number, number + 1, memory_order_relaxed);
    return number;
}

/* Counts an event that could not be sent. */
void heap_count_loss(size_t bytes, size_t calls) __attribute__((visibility("hidden"), cold));

/* The two senders run INSIDE_US. `bits` are the kind and the space of the event's head. */
ALWAYS_INLINE void heap_send_with_stack(uint64_t bits, const void *block, size_t size,
                                        struct unwind_caller caller)
{
    struct thread *thread = session_thread();
    uint64_t head, *event = NULL;
    if (likely(thread))
        event = emit_reserve_stack(thread, &thread->hooks, 3, stack_of_caller(thread, caller), &head);
    if (unlikely(!event)) {
        bool is_heap = event_space(bits) == SPACE_HEAP;
        heap_count_loss(is_heap ? size : 0, is_heap);
        return;
    }
    event[1] = (uintptr_t)block;
    event[2] = size;
    emit_commit(&thread->hooks, event, head | bits | event_head(0, 0, heap_take_number()));
}

/* Only mappings have a size. */
ALWAYS_INLINE void heap_send(uint64_t bits, const void *block, size_t size)
{
    uint32_t words = event_kind(bits) == EVENT_UNMAP || event_kind(bits) == EVENT_COMMIT ? 3 : 2;
    struct thread *thread = session_thread();
    uint64_t *event = likely(thread) ? emit_reserve(thread, &thread->hooks, words) : NULL;
    if (unlikely(!event)) {
        heap_count_loss(0, 0);
        return;
    }
    event[1] = (uintptr_t)block;
    if (words == 3)
        event[2] = size;
    emit_commit(&thread->hooks, event, bits | event_head(0, words, heap_take_number()));
}

/* Records an allocator call that sampling_passes_over() did not, and goes back to INSIDE_PROGRAM. Returns
 * `block`, which is NULL if the call failed. */
ALWAYS_INLINE void *heap_allocated(void *block, size_t size, enum space space, struct unwind_caller caller)
{
    inside_enter(INSIDE_US);
    if (space == SPACE_HEAP) {
        local.recent_block = (uintptr_t)block;
        local.recent_size = block ? size : 0;
    }
    if (session.settings.sample_bytes ? sampling_pick(block, size, space) : block != NULL)
        heap_send_with_stack(EVENT_ALLOCATE | event_space_bits(space), block, size, caller);
    if (stale_is_wiped())
        stale_wipe_stack();
    inside_leave(INSIDE_PROGRAM);
    return block;
}

/* Whether freeing it may need recording. */
static inline bool heap_may_hold(const void *block, enum space space)
{
    return (!session.settings.sample_bytes || sampling_may_hold(block, space)) && block;
}

/* Call before the block is freed, if heap_may_hold() it. Returns whether the free was recorded. */
ALWAYS_INLINE bool heap_freeing(const void *block, enum space space)
{
    uint64_t bits = EVENT_FREE | event_space_bits(space);
    if (session.settings.sample_bytes) {
        if (!sampling_forget(block, space))
            return false;
        bits |= sampling_has_passed_over() ? EVENT_AFTER_OTHERS : 0;
    }
    inside_enter(INSIDE_US);
    heap_send(bits, block, 0);
    inside_leave(INSIDE_PROGRAM);
    return true;
}
