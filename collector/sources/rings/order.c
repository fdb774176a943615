#include "collector/sources/rings/order.h"

struct batch order_batch;

void order_flush(const struct order *order)
{
    if (order_batch.count)
        STAGES(on_heap, order->process, order_batch.events, order_batch.count);
    order_batch.count = 0;
}

void order_take_queued(struct order *order)
{
    for (struct heap_event *event;
         order->queued && (event = order_place(order, order->next_number))->thread;) {
        *order_append(order) = *event;
        event->thread = NULL;
        order->queued--;
        order->next_number++;
    }
}

void order_skip_gaps(struct order *order)
{
    for (; order->queued; order_take_queued(order)) {
        order->next_number++;
        order->has_gaps = true;
    }
    order_flush(order);
}

void order_grow(struct order *order, uint32_t number)
{
    struct order old = *order;
    for (order->capacity = 1024; order->capacity <= number - order->next_number;)
        order->capacity *= 2;
    order->queue = xcalloc(order->capacity, sizeof *order->queue);
    for (uint32_t i = 0; old.queued && i < old.capacity; i++)
        if (order_place(&old, old.next_number + i)->thread)
            *order_place(order, old.next_number + i) = *order_place(&old, old.next_number + i);
    free(old.queue);
}
