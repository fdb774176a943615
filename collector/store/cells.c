#include "collector/store/cells.h"

__typeof__(cells) cells;
static ARRAY(uint32_t) unused;

void cells_start(void)
{
    array_extend(&cells, 1);
}

struct thread_cells *cells_of(struct thread *thread)
{
    return thread->cells ?: (thread->cells = xcalloc(1, sizeof *thread->cells));
}

static uint32_t *id_of(struct thread *thread, uint32_t label, enum space space, uint32_t node)
{
    return idmap_at(&cells_of(thread)->ids, node, (uint64_t)label * SPACE_COUNT + space);
}

static void index_cell(uint32_t id)
{
    const struct cell *cell = &cells.items[id];
    *id_of(cell->thread, cell->label, cell->space, cell->node) = id;
    stacks.nodes.items[cell->node].has_indexed_cells = true;
}

static uint32_t new_cell(struct thread *thread, uint32_t label, enum space space, uint32_t node)
{
    uint32_t id = unused.count ? unused.items[--unused.count] : cells.count;
    array_extend(&cells, id + 1);
    cells.items[id] = (struct cell){ .thread = thread, .node = node, .label = label, .space = space };
    array_push(&cells_of(thread)->all, id);
    return id;
}

/* Most nodes only ever have one cell, which needs no index. */
uint32_t cell_search(struct thread *thread, uint32_t label, enum space space, uint32_t id)
{
    struct node *node = &stacks.nodes.items[id];
    if (!node->has_indexed_cells) {
        const struct cell *only = &cells.items[node->recent_cell];
        if (!only->thread || only->node != id)
            return node->recent_cell = new_cell(thread, label, space, id);
        index_cell(node->recent_cell);
    }
    uint32_t *cell = id_of(thread, label, space, id);
    return node->recent_cell = *cell ?: (*cell = new_cell(thread, label, space, id));
}

void cell_mark_dirty(uint32_t id)
{
    struct thread *thread = cells.items[id].thread;
    if (!thread->cells->dirty.count)
        array_push(&thread->process->dirty_threads, thread);
    array_push(&thread->cells->dirty, id);
    cells.items[id].is_dirty = true;
}

void cell_charge_marker(struct thread *thread, enum marker marker, enum column column, uint64_t value)
{
    if (value)
        cell_touch(cell_of_marker(thread, marker))->values[column] += value;
}

void cells_clear(struct process *process)
{
    array_each(thread, &process->dirty_threads) {
        array_each(id, &(*thread)->cells->dirty) {
            memset(cells.items[*id].values, 0, sizeof cells.items->values);
            cells.items[*id].is_dirty = false;
        }
        (*thread)->cells->dirty.count = (*thread)->cells->moments.count = 0;
    }
    process->dirty_threads.count = 0;
}

static void release(uint32_t id)
{
    cells.items[id].thread = NULL;
    array_push(&unused, id);
}

bool cells_prune(struct thread *thread, bool releases)
{
    struct thread_cells *own = cells_of(thread);
    size_t count = 0;
    if (releases)
        idmap_free(&own->ids);
    array_each(id, &own->all) {
        struct cell *cell = &cells.items[*id];
        bool stays = cell->is_kept || cell->is_dirty;
        cell->is_kept = false;
        if (releases && stays) {
            stack_keep(cell->node);
            own->all.items[count] = *id;
            if (stacks.nodes.items[cell->node].has_indexed_cells)
                index_cell(*id);
        } else if (releases) {
            release(*id);
        }
        count += stays;
    }
    own->all.count = releases ? count : own->all.count;
    return count;
}

void cells_release(struct thread *thread)
{
    struct thread_cells *own = cells_of(thread);
    array_each(id, &own->all)
        release(*id);
    array_free(&own->all);
    array_free(&own->dirty);
    array_free(&own->moments);
    idmap_free(&own->ids);
    free(own);
}
