/* order.h: puts the heap events of a process's threads back in the order of their numbers, and sends them on
 * in batches. */
#pragma once

#include "collector/sources/rings/member.h"

extern struct batch {
    size_t count;
    struct heap_event events[256];
} order_batch;

/* Call before any other event is sent, and before a writer is told that its own have been read. */
void order_flush(const struct order *order);

static inline struct heap_event *order_place(const struct order *order, uint32_t number)
{
    return &order->queue[number & (order->capacity - 1)];
}

/* Numbers wrap. */
static inline bool order_is_before(uint32_t number, uint32_t other)
{
    return (int32_t)(number - other) < 0;
}

ALWAYS_INLINE struct heap_event *order_append(const struct order *order)
{
    if (unlikely(order_batch.count == COUNT_OF(order_batch.events)))
        order_flush(order);
    return &order_batch.events[order_batch.count++];
}

void order_grow(struct order *order, uint32_t number);
void order_take_queued(struct order *order);

/* Returns where to put the event that has this number. Then call order_go_on(). */
ALWAYS_INLINE struct heap_event *order_add(struct order *order, uint32_t number)
{
    if (likely(number == order->next_number) || unlikely(order_is_before(number, order->next_number))) {
        order->next_number += number == order->next_number;
        return order_append(order);
    }
    if (unlikely(number - order->next_number >= order->capacity))
        order_grow(order, number);
    struct heap_event *place = order_place(order, number);
    if (!order->queued || !order_is_before(number, order->end))
        order->end = number + 1;
    order->queued += !place->thread;
    return place;
}

ALWAYS_INLINE void order_go_on(struct order *order)
{
    if (order->queued && order_place(order, order->next_number)->thread)
        order_take_queued(order);
}

/* Sends all that are queued, without waiting for the numbers in between. */
void order_skip_gaps(struct order *order);
