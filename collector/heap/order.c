#include "collector/heap/order.h"

/* How far the other threads may run ahead of one that was suspended with a number in its hand. */
enum { QUEUE_LIMIT = 1 << 24 };

void order_apply_queued(struct heap *heap)
{
    for (struct heap_event *event; heap->queued && (event = order_place(heap, heap->next_number))->thread;) {
        heap_apply(heap, event);
        event->thread = NULL;
        heap->queued--;
        heap->next_number++;
    }
}

uint32_t order_span(const struct heap *heap)
{
    uint32_t span = 0;
    for (uint32_t found = 0; found < heap->queued; span++)
        found += order_place(heap, heap->next_number + span)->thread != NULL;
    return span;
}

static void skip_gaps(struct heap *heap)
{
    for (; heap->queued; order_apply_queued(heap)) {
        heap->next_number++;
        heap->skipped++;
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
    uint32_t distance = number - heap->next_number;
    if (distance < QUEUE_LIMIT) {
        grow_queue(heap, distance);
        return true;
    }
    /* Either it is too late, or what we wait for is too long in coming. */
    if (distance <= INT32_MAX) {
        skip_gaps(heap);
        heap->next_number = number + 1;
    }
    heap->skipped++;
    heap_apply(heap, &event);
    return false;
}

void order_end(struct heap *heap)
{
    /* A thread that died with a number in its hand never saw its call return, so nothing is missing. */
    uint64_t skipped = heap->skipped;
    skip_gaps(heap);
    heap->skipped = skipped;
    free(heap->queue);
    heap->queue = NULL;
    heap->queue_capacity = 0;
}
