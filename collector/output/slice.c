#include "collector/output/slice.h"

#include "collector/output/output.h"
#include "collector/store/moments.h"
#include "common/base/sort.h"

#include <sys/param.h>

/* The modes that each column serves. */
#define MODES_OF(name, number, modes, ...) [COLUMN_##name] = (modes),
static const uint32_t column_modes[COLUMN_COUNT] = { MEASURES(MEASURE_COLUMNS, MODES_OF, MODES_OF) };

struct entry {
    uint64_t key; /* The label and the space, above the node in the file. */
    const struct cell *cell;
};

static inline void cell_prefetch(const struct cell *cell)
{
    __builtin_prefetch(cell);
    __builtin_prefetch(&cell->values[COLUMN_PEAK]);
}

/* The columns of this thread's that go in this output, as bits. */
static uint32_t wanted_columns(const struct output *output, const struct thread *thread)
{
    uint32_t modes = output_modes(output, thread), columns = 0;
    for (int column = 0; column < CELL_COLUMNS; column++)
        columns |= column_modes[column] & modes ? 1U << column : 0;
    return columns;
}

static bool has_costs(const struct cell *cell, uint32_t columns)
{
    for (; columns; columns &= columns - 1)
        if (cell->values[__builtin_ctz(columns)])
            return true;
    return false;
}

static uint64_t resolution_ns; /* Of the slice that is being written. */

static int compare_node(const void *node, const void *cost)
{
    return COMPARE(*(const uint32_t *)node, ((const struct cost *)cost)->node);
}

/* Gives the costs the moments of their cells. A file with no CPU time has its samples with the wall time. */
static void add_moments(struct output *output, struct record_costs *costs, const struct cell *like,
                        uint32_t columns)
{
    static ARRAY(struct moment) moments;
    uint32_t column =
        costs->column == COLUMN_WALL && !(columns >> COLUMN_TIME & 1) ? COLUMN_TIME : costs->column;
    uint64_t step_ns = resolution_ns / MOMENT_STEPS;
    moments.count = 0;
    array_each(moment, &like->thread->cells->moments) {
        const struct cell *cell = &cells.items[moment->cell];
        if (moment->column != column || cell->label != like->label || !cell->values[costs->column])
            continue;
        uint32_t node = output_node(output, cell->node);
        const struct cost *cost = bsearch(&node, costs->costs, costs->count, sizeof *cost, compare_node);
        uint64_t start = (moment->start_ns + step_ns / 2) / step_ns;
        uint64_t end = (moment->start_ns + moment->length_ns + step_ns / 2) / step_ns;
        if (cost)
            array_push(&moments, (struct moment){ cost - costs->costs, start,
                                                  column == COLUMN_TIME ? 0 : end - start });
    }
    costs->moment_count = moments.count;
    costs->moments = moments.items;
}

static void write_group(struct output *output, const struct entry *entries, size_t count, uint32_t columns)
{
    static ARRAY(struct cost) costs[CELL_COLUMNS];
    for (uint32_t left = columns; left; left &= left - 1) {
        array_reserve(&costs[__builtin_ctz(left)], count);
        costs[__builtin_ctz(left)].count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        cell_prefetch(entries[look_ahead(i, count, 1)].cell);
        for (uint32_t left = columns; left; left &= left - 1) {
            int column = __builtin_ctz(left);
            int64_t value = (int64_t)entries[i].cell->values[column];
            costs[column].items[costs[column].count] = (struct cost){ (uint32_t)entries[i].key, value };
            costs[column].count += value != 0;
        }
    }
    const struct cell *first = entries->cell;
    uint32_t thread = output_thread(output, first->thread, false), timer = output_label(output, first->label);
    for (int column = 0; column < CELL_COLUMNS; column++) {
        if (!(columns >> column & 1) || !costs[column].count)
            continue;
        struct record record = { RECORD_COSTS,
                                 .costs = { thread, timer, first->space, column, costs[column].count,
                                            .costs = costs[column].items } };
        add_moments(output, &record.costs, first, columns);
        output_put_in_slice(output, &record);
    }
}

static void write_cells(struct output *output, const struct thread *thread)
{
    static ARRAY(struct entry) entries;
    entries.count = 0;
    uint32_t columns = wanted_columns(output, thread);
    const uint32_t *dirty = thread->cells->dirty.items;
    for (size_t i = 0, count = thread->cells->dirty.count; i < count; i++) {
        cell_prefetch(&cells.items[dirty[look_ahead(i, count, 1)]]);
        const struct cell *cell = &cells.items[dirty[i]];
        uint64_t group = cell->label * SPACE_COUNT + cell->space;
        if (has_costs(cell, columns))
            array_push(&entries, (struct entry){ group << 32 | output_node(output, cell->node), cell });
    }
    array_sort_by_key(&entries);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        while (end < entries.count && entries.items[end].key >> 32 == entries.items[first].key >> 32)
            end++;
        write_group(output, &entries.items[first], end - first, columns);
    }
}

void slice_begin(uint64_t end_ns)
{
    resolution_ns = moments_choose_resolution(end_ns - recording.slice_start_ns);
    array_each(output, &outputs) {
        (*output)->slice = (struct record_slice){ recording.slice_start_ns, end_ns, resolution_ns };
        (*output)->has_slice = false;
    }
}

void slice_write(struct process *process, bool again)
{
    array_each(item, &outputs) {
        struct output *output = *item;
        const uint64_t none[SPACE_COUNT] = { 0 },
                       *bytes = output->modes & MODE_ALLOCATIONS ? process->allocated_bytes : none;
        struct record_memory memory = { output_process(output, process, again || process->changed),
                                        process->resident_bytes, bytes[SPACE_HEAP], bytes[SPACE_MAPPED],
                                        bytes[SPACE_POOL] };
        output_put_in_slice(output, &(struct record){ RECORD_MEMORY, .memory = memory });
    }
    outputs_put_pending();
    array_each(thread, &process->dirty_threads)
        moments_thin(*thread, resolution_ns);
    array_each(output, &outputs) {
        array_each(thread, &process->dirty_threads)
            write_cells(*output, *thread);
        array_each(thread, &process->threads)
            if ((*thread)->changed && output_has_thread(*output, *thread))
                output_thread(*output, *thread, true);
    }
    cells_clear(process);
    array_each(thread, &process->threads)
        (*thread)->changed = false;
    process->changed = false;
}

void slice_end(void)
{
    outputs_put_pending();
    array_each(output, &outputs)
        (*output)->is_paused = !recording.modes;
}
