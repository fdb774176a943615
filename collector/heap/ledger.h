/* ledger.h: keeps the live bytes and the peak of a space, and of the cells that its blocks are charged to. */
#pragma once

#include "collector/cells.h"

ALWAYS_INLINE struct cell *ledger_change(struct heap_space *space, uint32_t id, int64_t bytes, int64_t blocks)
{
    struct cell *cell = cell_touch(id);
    if (cell->peak_number != space->peak_number) {
        cell->peak_number = space->peak_number;
        cell->bytes_at_peak = cell->live_bytes;
    }
    cell->live_bytes += bytes;
    cell->live_blocks += blocks;
    cell->values[COLUMN_LIVE] += bytes;
    cell->values[COLUMN_LIVE_BLOCKS] += blocks;
    space->live_bytes += bytes;
    if (bytes > 0 && (int64_t)space->live_bytes > space->slice_bytes) {
        space->slice_bytes = (int64_t)space->live_bytes;
        if (space->slice_bytes > space->peak_bytes) {
            space->peak_bytes = space->slice_bytes;
            space->peak_number++;
        }
    }
    return cell;
}

ALWAYS_INLINE void ledger_allocate(struct heap_space *space, uint32_t id, int64_t bytes, int64_t blocks)
{
    struct cell *cell = ledger_change(space, id, bytes, blocks);
    cell->values[COLUMN_BYTES] += bytes;
    cell->values[COLUMN_CALLS] += blocks;
}
