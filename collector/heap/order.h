/* order.h: puts the heap events of a process's threads back in the order of their numbers. */
#pragma once

#include "collector/heap/apply.h"

static inline struct heap_event *order_place(const struct heap *heap, uint32_t number)
{
    return &heap->queue[number & (heap->queue_capacity - 1)];
}

/* Numbers wrap. */
static inline bool order_is_before(uint32_t number, uint32_t other)
{
    return (int32_t)(number - other) < 0;
}

/* For an event beyond the queue's end. Returns false if its turn has passed, and applies it at once. */
bool order_make_room(struct heap *heap, uint32_t number, struct heap_event event);
void order_apply_queued(struct heap *heap);

/* Applies the event when all before it have been. */
ALWAYS_INLINE void order_submit(struct heap *heap, uint32_t number, const struct heap_event *event)
{
    if (likely(number == heap->next_number)) {
        heap->next_number++;
        heap_apply(heap, event);
        if (heap->queued && order_place(heap, number + 1)->thread)
            order_apply_queued(heap);
    } else if (likely(number - heap->next_number < heap->queue_capacity) ||
               order_make_room(heap, number, *event)) {
        struct heap_event *place = order_place(heap, number);
        if (!heap->queued || !order_is_before(number, heap->queue_end))
            heap->queue_end = number + 1;
        heap->queued += !place->thread;
        *place = *event;
    }
}

/* Applies all that are queued, without waiting for the numbers in between. */
void order_skip_gaps(struct heap *heap);
