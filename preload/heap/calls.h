/* calls.h: what the hooks of an allocator's functions share, so that each block is recorded once. */
#pragma once

#include "preload/heap/heap.h"
#include "preload/session/parking.h"

/* Whether this is the call through which operator new gets its block, which that hook records itself. */
static inline bool serves_new(size_t size, size_t alignment)
{
    if (likely(!local.new_size) || size + 1 - local.new_size > alignment)
        return false;
    local.new_size = 0;
    return true;
}

static inline bool is_passed_over(size_t size, size_t alignment)
{
    return !heap_is_watched() || serves_new(size, alignment) || sampling_passes_over(size);
}

/* The block whose free this thread recorded last could not be resized. */
void take_back_free(void *block) __attribute__((visibility("hidden"), cold));

/* The body of a hook like realloc(). */
#define REALLOCATE(block, size, call)                                                        \
    if (!heap_frees_are_watched())                                                           \
        return (call);                                                                       \
    if (stale_is_wiped())                                                                    \
        parking_before_resize(block);                                                        \
    bool was_recorded = heap_may_hold(block, SPACE_HEAP) && heap_freeing(block, SPACE_HEAP); \
    inside_enter(INSIDE_ALLOCATOR);                                                          \
    void *moved = (call);                                                                    \
    inside_leave(INSIDE_PROGRAM);                                                            \
    if (unlikely(!moved && was_recorded && (size)))                                          \
        take_back_free(block);                                                               \
    return !moved || !heap_is_watched() || sampling_passes_over(size)                        \
               ? moved                                                                       \
               : heap_allocated(moved, size, SPACE_HEAP, UNWIND_CALLER())

/* Before a call that may throw, so that no flag can be held across it. Returns what conclude_new() needs. */
ALWAYS_INLINE uint64_t begin_new(size_t size)
{
    local.new_size = size + 1;
    local.recent_block = local.recent_size = 0;
    return local.bytes_to_pass;
}

ALWAYS_INLINE void *conclude_new(void *block, size_t size, uint64_t bytes_to_pass,
                                 struct unwind_caller caller)
{
    local.new_size = 0;
    bool is_counted =
        (uintptr_t)block - local.recent_block <= local.recent_size || bytes_to_pass != local.bytes_to_pass;
    return is_counted || sampling_passes_over(size)
               ? block
               : heap_allocated(stale_wiped(block, size), size, SPACE_HEAP, caller);
}
