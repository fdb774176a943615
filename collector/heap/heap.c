#include "collector/heap/heap.h"

#include "collector/cells.h"

/* How far the other threads may run ahead of one that was suspended with a number in its hand. */
enum { QUEUE_LIMIT = 1 << 24 };

static inline struct cell *change_live(struct heap_space *space, struct block block, int64_t sign)
{
    struct cell *cell = cell_touch(block.cell);
    if (cell->peak_number != space->peak_number) {
        cell->peak_number = space->peak_number;
        cell->bytes_at_peak = cell->live_bytes;
    }
    int64_t bytes = sign * (int64_t)block.size;
    cell->live_bytes += bytes;
    cell->values[COLUMN_LIVE] += bytes;
    cell->values[COLUMN_LIVE_BLOCKS] += sign;
    cell->live_blocks += sign;
    space->live_bytes += bytes;
    return cell;
}

static inline struct cell *insert(struct heap_space *space, uint64_t address, struct block block)
{
    if (space->newest.cell) {
        /* An address is allocated twice when its free was made out of our sight. */
        struct block stale = space->newest_address == address
                                 ? space->newest
                                 : blocks_put(&space->blocks, space->newest_address, space->newest);
        if (unlikely(stale.cell))
            change_live(space, stale, -1);
    }
    space->newest_address = address;
    space->newest = block;

    struct cell *cell = change_live(space, block, 1);
    if (space->live_bytes > space->slice_bytes) {
        space->slice_bytes = space->live_bytes;
        if (space->live_bytes > space->peak_bytes) {
            space->peak_bytes = space->live_bytes;
            space->peak_number++;
        }
    }
    return cell;
}

static inline void release(struct heap_space *space, const struct heap_event *event)
{
    struct block block = space->newest;
    if (block.cell && space->newest_address == event->address)
        space->newest.cell = 0;
    else
        block = blocks_take(&space->blocks, event->address);

    /* No block: it is from before a fork or from before the recording. */
    struct thread *thread = event->thread;
    thread->last_freed = block;
    thread->last_was_temporary = false;
    if (!block.cell)
        return;
    struct cell *cell = change_live(space, block, -1);
    thread->last_was_temporary =
        cell->thread == thread && thread->last_allocated[event->space] == event->address;
    cell->values[COLUMN_TEMPORARY] += thread->last_was_temporary;
}

void heap_apply(struct heap *heap, const struct heap_event *event)
{
    struct heap_space *space = &heap->spaces[event->space];
    struct thread *thread = event->thread;
    if (event->kind == EVENT_ALLOCATE) {
        struct cell *cell = insert(space, event->address, (struct block){ event->size, event->cell });
        cell->values[COLUMN_BYTES] += event->size;
        cell->values[COLUMN_CALLS]++;
        thread->last_allocated[event->space] = event->address;
    } else if (event->kind == EVENT_FREE) {
        release(space, event);
    } else if (thread->last_freed.cell && cells.items[thread->last_freed.cell].space == event->space) {
        insert(space, event->address, thread->last_freed)->values[COLUMN_TEMPORARY] -=
            thread->last_was_temporary;
        thread->last_freed.cell = 0;
    }
}

static struct heap_event *queue_at(const struct heap *heap, uint32_t number)
{
    return &heap->queue[number & (heap->queue_capacity - 1)];
}

void heap_apply_queued(struct heap *heap)
{
    for (struct heap_event *event; heap->queued && (event = queue_at(heap, heap->next_number))->thread;) {
        heap_apply(heap, event);
        event->thread = NULL;
        heap->queued--;
        heap->next_number++;
    }
}

static void skip_gaps(struct heap *heap)
{
    for (; heap->queued; heap_apply_queued(heap)) {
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
        if (queue_at(&old, old.next_number + i)->thread)
            *queue_at(heap, old.next_number + i) = *queue_at(&old, old.next_number + i);
    free(old.queue);
}

void heap_enqueue(struct heap *heap, uint32_t number, const struct heap_event *event)
{
    uint32_t distance = number - heap->next_number;
    if (unlikely(distance >= heap->queue_capacity)) {
        if (distance >= QUEUE_LIMIT) {
            /* Either it is too late, or what we wait for is too long in coming. */
            if (distance <= INT32_MAX) {
                skip_gaps(heap);
                heap->next_number = number + 1;
            }
            heap->skipped++;
            heap_apply(heap, event);
            return;
        }
        grow_queue(heap, distance);
    }
    struct heap_event *place = queue_at(heap, number);
    heap->queued += !place->thread;
    *place = *event;
}

void heap_end(struct heap *heap)
{
    /* A thread that died with a number in its hand never saw its call return, so nothing is missing. */
    uint64_t skipped = heap->skipped;
    skip_gaps(heap);
    heap->skipped = skipped;
    free(heap->queue);
    heap->queue = NULL;
    heap->queue_capacity = 0;
    for (int space = 0; space < SPACE_COUNT; space++)
        blocks_free(&heap->spaces[space].blocks);
}

int64_t heap_bytes_at_peak(const struct heap *heap, const struct cell *cell)
{
    return cell->peak_number == heap->spaces[cell->space].peak_number ? cell->bytes_at_peak
                                                                      : cell->live_bytes;
}
