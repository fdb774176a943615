#include "collector/heap/order.h"

void order_apply_queued(struct heap *heap)
{
    for (struct heap_event *event; heap->queued && (event = order_place(heap, heap->next_number))->thread;) {
        heap_apply(heap, event);
        event->thread = NULL;
        heap->queued--;
        heap->next_number++;
    }
}

void order_skip_gaps(struct heap *heap)
{
    for (; heap->queued; order_apply_queued(heap)) {
        heap->next_number++;
        heap->has_gaps = true;
    }
}

static void grow_queue(struct heap *heap, uint32_t distance)
{
    struct heap old = *heap;
    for (heap->queue_capacity = 1024; heap->queue_capacity <= distance;)
        heap->queue_capacity *= 2;
    heap->queue = xcalloc(heap->queue_capacity, sizeof *heap->queue);
    for (uint32_t i = 0; old.queued && i < old.queue_capacity; i++)
        if (order_place(&old, old.next_number + i)->thread)
            *order_place(heap, old.next_number + i) = *order_place(&old, old.next_number + i);
    free(old.queue);
}

bool order_make_room(struct heap *heap, uint32_t number, struct heap_event event)
{
    bool is_late = order_is_before(number, heap->next_number);
    if (is_late)
        heap_apply(heap, &event);
    else
        grow_queue(heap, number - heap->next_number);
    return !is_late;
}
