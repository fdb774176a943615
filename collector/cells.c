#include "collector/cells.h"

struct cells cells;

static ARRAY(uint32_t) unused;

void cells_start(void)
{
    array_extend(&cells, 1);
}

static uint32_t *id_of(struct thread *thread, uint32_t timer, enum space space, uint32_t node)
{
    return idmap_at(&thread->cell_ids, node, (uint64_t)timer * SPACE_COUNT + space);
}

uint32_t cell_search(struct thread *thread, uint32_t timer, enum space space, uint32_t node)
{
    uint32_t *id = id_of(thread, timer, space, node);
    if (!*id) {
        *id = unused.count ? unused.items[--unused.count] : cells.count;
        array_extend(&cells, *id + 1);
        cells.items[*id] = (struct cell){ .thread = thread, .node = node, .timer = timer, .space = space };
        array_push(&thread->cells, *id);
    }
    return stacks.nodes.items[node].recent_cell = *id;
}

void cell_mark_dirty(uint32_t id)
{
    struct thread *thread = cells.items[id].thread;
    if (!thread->dirty_cells.count)
        array_push(&thread->process->dirty_threads, thread);
    array_push(&thread->dirty_cells, id);
    cells.items[id].is_dirty = true;
}

void cell_charge_marker(struct thread *thread, enum marker marker, enum column column, uint64_t value)
{
    if (value)
        cell_touch(cell_find(thread, 0, SPACE_HEAP, stack_add_marker(0, marker)))->values[column] += value;
}

static void release(uint32_t id)
{
    cells.items[id].thread = NULL;
    array_push(&unused, id);
}

bool cell_holds_memory(const struct cell *cell)
{
    return cell->live_blocks || heap_bytes_at_peak(&cell->thread->process->heap, cell);
}

void cells_prune(struct thread *thread)
{
    size_t count = 0;
    idmap_free(&thread->cell_ids);
    array_each(id, &thread->cells) {
        struct cell *cell = &cells.items[*id];
        if (cell->is_kept || cell->is_dirty || cell_holds_memory(cell)) {
            cell->is_kept = false;
            stack_keep(cell->node);
            *id_of(thread, cell->timer, cell->space, cell->node) = thread->cells.items[count++] = *id;
        } else {
            release(*id);
        }
    }
    thread->cells.count = count;
}

void cells_release(struct thread *thread)
{
    array_each(id, &thread->cells)
        release(*id);
    array_free(&thread->cells);
    array_free(&thread->dirty_cells);
    idmap_free(&thread->cell_ids);
}
