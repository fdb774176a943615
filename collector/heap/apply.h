/* apply.h: what each heap event does to the blocks and the cells. Inline, so that the ring's reader gets a
 * copy for each common kind of event, with no test of what it already knows. */
#pragma once

#include "collector/heap/ledger.h"
#include "collector/heap/mappings.h"
#include "collector/heap/weights.h"
#include "collector/monitors/monitors.h"

void heap_drop_stale(struct heap_space *space, struct block block);
void heap_restore(struct heap_space *space, struct heap_event event);

ALWAYS_INLINE void heap_insert(struct heap_space *space, uint64_t address, struct block block)
{
    /* An address is allocated twice when its free was made out of our sight. */
    struct block stale = blocks_put(&space->blocks, address, block);
    if (unlikely(stale.cell))
        heap_drop_stale(space, stale);
}

ALWAYS_INLINE void heap_allocate(struct heap_space *space, const struct heap_event *event)
{
    struct block block = block_make(event->size, event->cell);
    struct weight weight = block_weight(block);
    heap_insert(space, event->address, block);
    ledger_allocate(space, block.cell, weight.bytes, weight.blocks);
    event->thread->last_allocated[event->space] = event->address;
    if (unlikely(monitors_are_fed))
        monitors_feed_block(event->thread, block.cell, false, event->address, event->size, weight.bytes);
}

ALWAYS_INLINE void heap_release(struct heap_space *space, const struct heap_event *event)
{
    struct block block = blocks_take(&space->blocks, event->address);

    /* No block: it is from before a fork or from before the recording. */
    struct thread *thread = event->thread;
    thread->last_freed = block;
    if (!block.cell)
        return;
    struct weight weight = block_weight(block);
    struct cell *cell = ledger_change(space, block.cell, -weight.bytes, -weight.blocks);
    thread->last_was_temporary = (cell->thread == thread) &
                                 (thread->last_allocated[event->space] == event->address) &
                                 !event->is_after_others;
    cell->values[COLUMN_TEMPORARY] += thread->last_was_temporary * weight.blocks;
    if (unlikely(monitors_are_fed))
        monitors_feed_block(thread, block.cell, true, event->address, block_requested_size(block),
                            weight.bytes);
}

ALWAYS_INLINE void heap_apply(struct heap *heap, const struct heap_event *event)
{
    struct heap_space *space = &heap->spaces[event->space];
    if (unlikely(event->space == SPACE_MAPPED))
        mappings_apply(heap, *event);
    else if (event->kind == EVENT_ALLOCATE)
        heap_allocate(space, event);
    else if (likely(event->kind == EVENT_FREE))
        heap_release(space, event);
    else if (event->kind == EVENT_RESIZE_FAILED)
        heap_restore(space, *event);
}
