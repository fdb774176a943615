/* cells.h: adds up costs by thread, label, space and stack, so that the file follows stacks and not events.
 */
#pragma once

#include "collector/store/stacks.h"

struct cell {
    struct thread *thread; /* NULL: unused. */
    uint32_t node, label;
    uint8_t space;
    bool is_dirty; /* It is on its thread's list, to be written with this slice. */
    bool is_kept;
    uint64_t values[CELL_COLUMNS]; /* In this slice. Unsigned, so that nonsense from a ring just wraps. */
};

extern ARRAY(struct cell) cells; /* Ids count from 1. Cells move when one is added. */

struct cell_moment {
    uint64_t start_ns, length_ns; /* A sample's length is its weight. */
    uint32_t cell, column;
};

struct thread_cells {
    struct idmap ids;
    ARRAY(uint32_t) all, dirty;
    ARRAY(struct cell_moment) moments; /* In this slice. Their cells are dirty. */
    uint32_t skipped_ns[CELL_COLUMNS]; /* Of short moments, since the last that was kept. */
};

void cells_start(void);
struct thread_cells *cells_of(struct thread *thread);
uint32_t cell_search(struct thread *thread, uint32_t label, enum space space, uint32_t id);

static inline uint32_t cell_find(struct thread *thread, uint32_t label, enum space space, uint32_t node)
{
    uint32_t id = stacks.nodes.items[node].recent_cell;
    const struct cell *cell = &cells.items[id];
    return likely(cell->thread == thread && cell->node == node && cell->label == label &&
                  cell->space == space)
               ? id
               : cell_search(thread, label, space, node);
}

/* For a cost that the thread causes now, other than memory. */
static inline uint32_t cell_at(struct thread *thread, uint32_t node)
{
    return cell_find(thread, thread->label, SPACE_HEAP, node);
}

/* For a cost that has no stack. */
static inline uint32_t cell_of_marker(struct thread *thread, enum marker marker)
{
    return cell_find(thread, 0, SPACE_HEAP, stack_add_marker(0, marker));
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

/* Nothing, if the value is 0. */
__attribute__((nonnull)) void cell_charge_marker(struct thread *thread, enum marker marker,
                                                 enum column column, uint64_t value);

/* Starts the next slice. */
void cells_clear(struct process *process);

/* Has the next cells_prune() spare the cell. Accepts 0. */
static inline void cell_keep(uint32_t id)
{
    cells.items[id].is_kept = true;
}

/* Whether one of the thread's cells was to be spared. If `releases`, releases the others, and calls
 * stack_keep() for those that stay. */
bool cells_prune(struct thread *thread, bool releases);

void cells_release(struct thread *thread);
