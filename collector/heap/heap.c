#include "collector/heap/heap.h"

#include "collector/heap/ledger.h"
#include "collector/heap/mappings.h"
#include "collector/monitors/monitors.h"

#include <math.h>

/* How far the other threads may run ahead of one that was suspended with a number in its hand. */
enum { QUEUE_LIMIT = 1 << 24 };

/* What a block stands for. */
struct weight {
    int64_t bytes, blocks;
};

/* A sampled block stands for the inverse of its chance. That is no whole number of blocks, so it is rounded
 * up or down at the right odds, and the size's last bit remembers which. */
static double inverse_chance(uint64_t size)
{
    return -1 / expm1(-(double)(size + 1) / (double)recording.settings.sample_bytes);
}

static __attribute__((noinline)) uint64_t mark_rounding(uint64_t size)
{
    return (size << 1 | (drand48() < fmod(inverse_chance(size), 1))) & (BLOCK_MAX_SIZE - 1);
}

static __attribute__((noinline)) struct weight weigh_sampled(uint64_t marked_size)
{
    uint64_t size = marked_size >> 1;
    double blocks = inverse_chance(size);
    return (struct weight){ llround((double)size * blocks), (int64_t)blocks + (int64_t)(marked_size & 1) };
}

static inline struct weight weigh(struct block block)
{
    return recording.settings.sample_bytes ? weigh_sampled(block.size)
                                           : (struct weight){ (int64_t)block.size, 1 };
}

static inline uint64_t requested_size(struct block block)
{
    return recording.settings.sample_bytes ? block.size >> 1 : block.size;
}

static __attribute__((noinline)) void drop_stale(struct heap_space *space, struct block block)
{
    struct weight weight = weigh(block);
    ledger_change(space, block.cell, -weight.bytes, -weight.blocks);
}

static inline void insert(struct heap_space *space, uint64_t address, struct block block)
{
    /* An address is allocated twice when its free was made out of our sight. */
    struct block stale = blocks_put(&space->blocks, address, block);
    if (unlikely(stale.cell))
        drop_stale(space, stale);
}

static inline void allocate(struct heap_space *space, const struct heap_event *event)
{
    struct block block = { recording.settings.sample_bytes ? mark_rounding(event->size) : event->size,
                           event->cell };
    struct weight weight = weigh(block);
    insert(space, event->address, block);
    ledger_allocate(space, block.cell, weight.bytes, weight.blocks);
    event->thread->last_allocated[event->space] = event->address;
    if (unlikely(monitors_are_fed))
        monitors_feed_block(event->thread, block.cell, false, event->address, event->size, weight.bytes);
}

static inline void release(struct heap_space *space, const struct heap_event *event)
{
    struct block block = blocks_take(&space->blocks, event->address);

    /* No block: it is from before a fork or from before the recording. */
    struct thread *thread = event->thread;
    thread->last_freed = block;
    if (!block.cell)
        return;
    struct weight weight = weigh(block);
    struct cell *cell = ledger_change(space, block.cell, -weight.bytes, -weight.blocks);
    thread->last_was_temporary = (cell->thread == thread) &
                                 (thread->last_allocated[event->space] == event->address) &
                                 !event->is_after_others;
    cell->values[COLUMN_TEMPORARY] += thread->last_was_temporary * weight.blocks;
    if (unlikely(monitors_are_fed))
        monitors_feed_block(thread, block.cell, true, event->address, requested_size(block), weight.bytes);
}

static __attribute__((noinline)) void restore(struct heap_space *space, const struct heap_event *event)
{
    struct thread *thread = event->thread;
    struct block block = thread->last_freed;
    if (!block.cell || cells.items[block.cell].space != event->space)
        return;
    struct weight weight = weigh(block);
    insert(space, event->address, block);
    ledger_change(space, block.cell, weight.bytes, weight.blocks)->values[COLUMN_TEMPORARY] -=
        thread->last_was_temporary * weight.blocks;
    thread->last_freed.cell = 0;
    if (monitors_are_fed)
        monitors_feed(RINGPROF_EVENT_RESTORE, thread, cells.items[block.cell].node, event->address,
                      requested_size(block), weight.bytes);
}

void heap_apply(struct heap *heap, const struct heap_event *event)
{
    struct heap_space *space = &heap->spaces[event->space];
    if (unlikely(event->space == SPACE_MAPPED))
        mappings_apply(heap, event);
    else if (event->kind == EVENT_ALLOCATE)
        allocate(space, event);
    else if (likely(event->kind == EVENT_FREE))
        release(space, event);
    else if (event->kind == EVENT_RESIZE_FAILED)
        restore(space, event);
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
    mappings_free(heap);
}

int64_t heap_bytes_at_peak(const struct heap *heap, const struct cell *cell)
{
    return cell->peak_number == heap->spaces[cell->space].peak_number ? cell->bytes_at_peak
                                                                      : cell->live_bytes;
}
