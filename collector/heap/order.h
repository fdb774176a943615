/* order.h: puts the heap events of a process's threads back in the order of their numbers. */
#pragma once

#include "collector/heap/apply.h"

static inline struct heap_event *order_place(const struct heap *heap, uint32_t number)
{
    return &heap->queue[number & (heap->queue_capacity - 1)];
}

/* For an event beyond the queue's end. Returns false if it has been applied out of turn instead. */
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
        heap->queued += !place->thread;
        *place = *event;
    }
}

/* How many numbers from the next one on it takes to cover all that are queued. */
uint32_t order_span(const struct heap *heap);

/* No more will come: applies what still waits. */
void order_end(struct heap *heap);
