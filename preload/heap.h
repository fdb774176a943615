/* heap.h: records allocations and frees for the allocator's hooks. Keeps errno.
 *
 * A free is numbered before the real call and an allocation after it, so an address that passes between
 * threads is always freed first. Room is reserved before a number is taken, so the numbers have no gaps. */
#pragma once

#include "preload/member.h"
#include "preload/safe/emit.h"

#include <sys/single_threaded.h>

/* Whether a hook should record. When it should not, it only passes the call on. */
static inline bool heap_is_watched(void)
{
    return process_modes() & MODE_ALLOCATIONS && !local.inside;
}

static inline uint32_t heap_take_number(void)
{
    if (!__libc_single_threaded)
        return atomic_fetch_add_explicit(&process.heap_number, 1, memory_order_acq_rel);
    uint32_t number = atomic_load_explicit(&process.heap_number, memory_order_relaxed);
    atomic_store_explicit(&process.heap_number, number + 1, memory_order_relaxed);
    return number;
}

/* Counts an event that could not be sent. */
void heap_count_loss(size_t bytes, size_t calls) __attribute__((visibility("hidden"), cold));

/* These run INSIDE_US. */
static inline __attribute__((always_inline)) void heap_send_allocation(const void *block, size_t size,
                                                                       struct unwind_caller caller)
{
    struct thread *thread = member_thread();
    uint64_t head, *event = NULL;
    if (likely(thread)) {
        const struct unwind_stack *stack =
            unwind_from_caller(thread->hooks.walker, caller.pc, caller.sp, caller.fp);
        event = emit_reserve_stack(thread, &thread->hooks, 3, stack, &head);
    }
    if (unlikely(!event)) {
        heap_count_loss(size, 1);
        return;
    }
    event[1] = (uintptr_t)block;
    event[2] = size;
    emit_commit(&thread->hooks, event, head | event_head(EVENT_ALLOCATE, 0, heap_take_number()));
}

static inline __attribute__((always_inline)) void heap_send_address(enum event_kind kind, const void *block)
{
    struct thread *thread = member_thread();
    uint64_t *event = likely(thread) ? emit_reserve(thread, &thread->hooks, 2) : NULL;
    if (unlikely(!event)) {
        heap_count_loss(0, 0);
        return;
    }
    event[1] = (uintptr_t)block;
    emit_commit(&thread->hooks, event, event_head(kind, 2, heap_take_number()));
}

/* Records the result of an allocator call, if it succeeded, and goes back to INSIDE_PROGRAM. Returns `block`.
 */
static inline __attribute__((always_inline)) void *heap_allocated(void *block, size_t size,
                                                                  struct unwind_caller caller)
{
    if (likely(block)) {
        guest_enter(INSIDE_US);
        local.recent_block = (uintptr_t)block;
        local.recent_size = size;
        heap_send_allocation(block, size, caller);
    }
    guest_leave(INSIDE_PROGRAM);
    return block;
}

/* Call before the block is freed. */
static inline __attribute__((always_inline)) void heap_freeing(const void *block)
{
    guest_enter(INSIDE_US);
    heap_send_address(EVENT_FREE, block);
    guest_leave(INSIDE_PROGRAM);
}
