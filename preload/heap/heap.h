/* heap.h: records allocations and frees for the hooks of the allocator, of mappings and of pools. Keeps
 * errno.
 *
 * Threads take numbered turns, and each event says in which one it came. A free is sent before the real call
 * and an allocation after it, so an address that passes between threads is always freed first. */
#pragma once

#include "preload/heap/sampling.h"
#include "preload/heap/stale.h"
#include "preload/ring/emit.h"
#include "preload/session/session.h"
#include "preload/unwind/sites.h"

#pragma GCC visibility push(hidden)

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

/* A thread keeps its turn until another wants one, so one that is alone with the heap only reads the word. */
ALWAYS_INLINE uint32_t heap_turn(struct thread *thread)
{
    if (unlikely(atomic_load_explicit(&process.heap_turn, memory_order_relaxed) != thread->heap_turn))
        thread->heap_turn = atomic_fetch_add_explicit(&process.heap_turn, 1, memory_order_acq_rel) + 1;
    return thread->heap_turn;
}

/* The event is at the ring's cursor. */
ALWAYS_INLINE void heap_commit(struct thread *thread, uint64_t head, uint64_t first_word)
{
    uint64_t turn = event_head(0, 0, heap_turn(thread));
    /* Not through a vector register: an address would linger there, and make a lost block seem reachable. */
    volatile uint64_t *event = ring_cursor(&thread->hooks.writer);
    event[0] = head | turn;
    event[1] = first_word;
    ring_commit(&thread->hooks.writer, event_words(head));
}

/* Counts an event that could not be sent. */
void heap_count_loss(size_t bytes, size_t calls) __attribute__((cold));

/* These run INSIDE_US. `bits` are the kind and the space of the event's head. Only mappings have a size
 * without a stack. */
void heap_send_with_stack(uint64_t bits, const void *block, size_t size, struct unwind_caller caller);
void heap_send(uint64_t bits, const void *block, size_t size);

ALWAYS_INLINE bool heap_suits_sites(const void *block, size_t size, enum space space)
{
    return space == SPACE_HEAP && block && !((uintptr_t)block >> AGAIN_ADDRESS_BITS) &&
           !(size >> (64 - AGAIN_ADDRESS_BITS));
}

ALWAYS_INLINE void heap_commit_again(struct thread *thread, const union site *site, const void *block,
                                     size_t size)
{
    heap_commit(thread, event_head(EVENT_ALLOCATE_AGAIN, 2, 0) | event_site_bits(site->id),
                (uintptr_t)block | size << AGAIN_ADDRESS_BITS);
}

/* The two halves of heap_allocated(). The first makes no call, and returns whether that was all. */
ALWAYS_INLINE bool heap_allocated_quickly(void *block, size_t size, enum space space,
                                          struct unwind_caller caller)
{
    inside_enter(INSIDE_US);
    if (space == SPACE_HEAP) {
        local.recent_block = (uintptr_t)block;
        local.recent_size = size;
    }
    struct thread *thread = local.thread;
    if (unlikely(!thread || !thread->sites || !heap_suits_sites(block, size, space) || session.edits_stacks))
        return false;
    const union site *site = sites_guess(thread->sites, caller);
    if (unlikely(!site || !ring_has_room(&thread->hooks.writer, 2)))
        return false;
    heap_commit_again(thread, site, block, size);
    return true;
}

void *heap_allocated_slowly(void *block, size_t size, enum space space, uintptr_t pc, uintptr_t sp,
                            uintptr_t fp);

/* Records an allocator call that sampling_passes_over() did not, and goes back to INSIDE_PROGRAM. Returns
 * `block`, which is NULL if the call failed. */
ALWAYS_INLINE void *heap_allocated(void *block, size_t size, enum space space, struct unwind_caller caller)
{
    if (unlikely(!heap_allocated_quickly(block, size, space, caller)))
        block = heap_allocated_slowly(block, size, space, caller.pc, caller.sp, caller.fp);
    if (stale_is_wiped())
        return stale_leave(block);
    inside_leave(INSIDE_PROGRAM);
    return block;
}

/* Whether freeing it may need recording. */
static inline bool heap_may_hold(const void *block, enum space space)
{
    return (!session.settings.sample_bytes || sampling_may_hold(block, space)) && block;
}

bool heap_freeing_slowly(const void *block, enum space space);

/* As heap_freeing(), where that needs no call. Otherwise it does nothing, and returns false. */
ALWAYS_INLINE bool heap_freeing_quickly(const void *block, enum space space)
{
    if (unlikely(session.settings.sample_bytes))
        return false;
    inside_enter(INSIDE_US);
    struct thread *thread = local.thread; /* Not sooner: a handler may fork, and the child have no ring. */
    bool has_room = likely(thread) && ring_has_room(&thread->hooks.writer, 2);
    if (likely(has_room))
        heap_commit(thread, event_head(EVENT_FREE, 2, 0) | event_space_bits(space), (uintptr_t)block);
    inside_leave(INSIDE_PROGRAM);
    return has_room;
}

/* Call before the block is freed, if heap_may_hold() it. Returns whether the free was recorded. */
ALWAYS_INLINE bool heap_freeing(const void *block, enum space space)
{
    return heap_freeing_quickly(block, space) || heap_freeing_slowly(block, space);
}

#pragma GCC visibility pop
