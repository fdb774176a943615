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
ALWAYS_INLINE bool heap_has_turn(const struct thread *thread)
{
    return likely(atomic_load_explicit(&process.heap_turn, memory_order_relaxed) == thread->heap_turn);
}

/* The event is at the ring's cursor. `above` shares a word with the address. */
ALWAYS_INLINE void heap_commit(struct thread *thread, uint64_t head, const void *block, uint64_t above)
{
    if (!heap_has_turn(thread))
        thread->heap_turn = atomic_fetch_add_explicit(&process.heap_turn, 1, memory_order_acq_rel) + 1;
    thread->heap_upper_half = (uintptr_t)block >> 32;
    /* Not through a vector register: an address would linger there, and make a lost block seem reachable. */
    volatile uint64_t *event = ring_cursor(&thread->hooks.writer);
    event[0] = head | event_head(0, 0, thread->heap_turn);
    event[1] = (uintptr_t)block | above;
    ring_commit(&thread->hooks.writer, event_words(head));
}

/* There is room for it. Returns false if it needs a longer event. */
ALWAYS_INLINE bool heap_commit_short(struct thread *thread, const void *block, size_t size, uint32_t site)
{
    struct ring_writer writer = thread->hooks.writer;
    if (unlikely(size >= SHORT_SIZES) || unlikely((uintptr_t)block >> 32 != thread->heap_upper_half) ||
        !heap_has_turn(thread))
        return false;
    *ring_cursor(&writer) = event_short((uintptr_t)block, size, site);
    ring_commit_from(&thread->hooks.writer, writer, 1);
    return true;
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

/* Returns false, and does nothing, unless the block suits sites. */
ALWAYS_INLINE bool heap_commit_again(struct thread *thread, const union site *site, const void *block,
                                     size_t size)
{
    if (likely(heap_commit_short(thread, block, size, site->id)))
        return true;
    if (!heap_suits_sites(block, size, SPACE_HEAP))
        return false;
    heap_commit(thread, event_head(EVENT_ALLOCATE_AGAIN, 2, 0) | event_site_bits(site->id), block,
                size << AGAIN_ADDRESS_BITS);
    return true;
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
    if (space != SPACE_HEAP || unlikely(session.edits_stacks) || unlikely(!block) || unlikely(!thread) ||
        unlikely(!thread->sites))
        return false;
    const union site *site = sites_guess(thread->sites, caller);
    return likely(site) && ring_has_room(&thread->hooks.writer, 2) &&
           heap_commit_again(thread, site, block, size);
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

/* As heap_freeing(), where nothing is sampled. If that needs a call, it does nothing, and returns false. */
ALWAYS_INLINE bool heap_freeing_quickly(const void *block, enum space space)
{
    inside_enter(INSIDE_US);
    struct thread *thread = local.thread; /* Not sooner: a handler may fork, and the child have no ring. */
    if (unlikely(!thread) || unlikely(!ring_has_room(&thread->hooks.writer, 2))) {
        inside_leave(INSIDE_PROGRAM);
        return false;
    }
    if (space != SPACE_HEAP || unlikely(!heap_commit_short(thread, block, 0, 0)))
        heap_commit(thread, event_head(EVENT_FREE, 2, 0) | event_space_bits(space), block, 0);
    inside_leave(INSIDE_PROGRAM);
    return true;
}

/* Call before the block is freed, if heap_may_hold() it. Returns whether the free was recorded. */
ALWAYS_INLINE bool heap_freeing(const void *block, enum space space)
{
    return (likely(!session.settings.sample_bytes) && heap_freeing_quickly(block, space)) ||
           heap_freeing_slowly(block, space);
}

#pragma GCC visibility pop
