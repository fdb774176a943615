#include "collector/heap/heap.h"

#include "collector/heap/order.h"
#include "collector/output/notes.h"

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

static void forget_addresses(struct heap *heap)
{
    for (int space = 0; space < SPACE_COUNT; space++) {
        blocks_free(&heap->spaces[space].blocks);
        heap->spaces[space].blocks.is_sampled = recording.settings.sample_bytes;
    }
    mappings_free(heap);
}

void heap_end(struct heap *heap)
{
    forget_addresses(heap);
    free(heap->queue);
    heap->queue = NULL;
    heap->queue_capacity = 0;
}

void heap_forget(struct process *process)
{
    struct heap *heap = &process->heap;
    bool had_blocks = false;
    array_each(thread, &process->threads) {
        (*thread)->last_freed = (struct block){ 0 };
        array_each(id, &(*thread)->cells) {
            const struct cell *cell = &cells.items[*id];
            had_blocks |= cell->live_blocks != 0;
            if (cell->live_blocks)
                ledger_change(&heap->spaces[cell->space], *id, (int64_t)-cell->live_bytes,
                              (int64_t)-cell->live_blocks);
        }
    }
    forget_addresses(heap);
    if (had_blocks && !heap->has_forgotten)
        note_text(process,
                  "some frees in %s were missed, so `live` and `peak` leave out the blocks from before that",
                  process->name);
    heap->has_forgotten |= had_blocks;
}

int64_t heap_bytes_at_peak(const struct heap *heap, const struct cell *cell)
{
    return cell->peak_number == heap->spaces[cell->space].peak_number ? cell->bytes_at_peak
                                                                      : cell->live_bytes;
}
