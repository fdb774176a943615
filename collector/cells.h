/* cells.h: adds up costs by thread, timer, space and stack, so that the file follows stacks and not events.
 */
#pragma once

#include "collector/process.h"

struct cell {
    struct thread *thread; /* NULL: unused. */
    uint32_t node, timer;
    uint8_t space;
    bool is_dirty; /* It is on its thread's list, to be written with this slice. */

    bool is_kept;
    uint64_t peak_number;
    uint64_t bytes_at_peak, live_bytes, live_blocks;

    uint64_t values[COLUMN_COUNT]; /* In this slice. Unsigned, so that nonsense from a ring just wraps. */
};

/* Ids count from 1. Cells move when one is added. */
extern struct cells {
    struct cell *items;
    size_t count, capacity;
} cells;

void cells_start(void);

uint32_t cell_search(struct thread *thread, uint32_t timer, enum space space, uint32_t node);

static inline uint32_t cell_find(struct thread *thread, uint32_t timer, enum space space, uint32_t node)
{
    uint32_t id = stacks.nodes.items[node].recent_cell;
    const struct cell *cell = &cells.items[id];
    return likely(cell->thread == thread && cell->node == node && cell->timer == timer &&
                  cell->space == space)
               ? id
               : cell_search(thread, timer, space, node);
}

void cell_mark_dirty(uint32_t id);

/* Returns the cell, for its values to be changed. */
static inline struct cell *cell_touch(uint32_t id)
{
    struct cell *cell = &cells.items[id];
    if (unlikely(!cell->is_dirty))
        cell_mark_dirty(id);
    return cell;
}

/* Charges a cost that has no stack to the marker's row. */
void cell_charge_marker(struct thread *thread, enum marker marker, enum column column, uint64_t value);

/* Now, or at the peak. */
bool cell_holds_memory(const struct cell *cell);

void cells_release(struct thread *thread);

/* Has the next cells_prune() spare the cell. Accepts 0. */
static inline void cell_keep(uint32_t id)
{
    cells.items[id].is_kept = true;
}

/* Releases the thread's cells that hold nothing, and calls stack_keep() for the others. */
void cells_prune(struct thread *thread);
