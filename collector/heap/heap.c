#include "collector/heap/heap.h"

#include "collector/heap/order.h"

void heap_drop_stale(struct heap_space *space, struct block block)
{
    struct weight weight = block_weight(block);
    ledger_change(space, block.cell, -weight.bytes, -weight.blocks);
}

void heap_restore(struct heap_space *space, struct heap_event event)
{
    struct thread *thread = event.thread;
    struct block block = thread->last_freed;
    if (!block.cell || cells.items[block.cell].space != event.space)
        return;
    struct weight weight = block_weight(block);
    heap_insert(space, event.address, block);
    ledger_change(space, block.cell, weight.bytes, weight.blocks)->values[COLUMN_TEMPORARY] -=
        thread->last_was_temporary * weight.blocks;
    thread->last_freed.cell = 0;
    if (monitors_are_fed)
        monitors_feed(RINGPROF_EVENT_RESTORE, thread, cells.items[block.cell].node, event.address,
                      block_requested_size(block), weight.bytes);
}

void heap_end(struct heap *heap)
{
    order_end(heap);
    for (int space = 0; space < SPACE_COUNT; space++)
        blocks_free(&heap->spaces[space].blocks);
    mappings_free(heap);
}

int64_t heap_bytes_at_peak(const struct heap *heap, const struct cell *cell)
{
    return cell->peak_number == heap->spaces[cell->space].peak_number ? cell->bytes_at_peak
                                                                      : cell->live_bytes;
}

void heap_keep(const struct heap *heap)
{
    for (uint32_t i = order_span(heap); i--;)
        cell_keep(order_place(heap, heap->next_number + i)->cell);
    mappings_keep(heap);
}
