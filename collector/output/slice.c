#include "collector/output/slice.h"

#include "collector/output/output.h"
#include "collector/store/cells.h"

#include <stdio.h>

/* The modes that each column serves. */
#define MODES_OF(name, number, modes, ...) [COLUMN_##name] = (modes),
static const uint32_t column_modes[COLUMN_COUNT] = { MEASURES(MEASURE_COLUMNS, MODES_OF, MODES_OF) };

struct entry {
    uint32_t group; /* The label and the space. */
    uint32_t node;  /* In the file. */
    const struct cell *cell;
};

static int compare_entries(const void *a, const void *b)
{
    const struct entry *left = a, *right = b;
    return left->group != right->group ? COMPARE(left->group, right->group)
                                       : COMPARE(left->node, right->node);
}

/* The columns of this thread's that go in this output, as bits. */
static uint32_t wanted_columns(const struct output *output, const struct thread *thread)
{
    uint32_t modes = output_modes(output, thread), columns = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        columns |= column_modes[column] & modes ? 1U << column : 0;
    return columns;
}

static uint32_t filled_columns(const struct cell *cell)
{
    uint32_t columns = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        columns |= cell->values[column] ? 1U << column : 0;
    return columns;
}

static void write_group(struct output *output, const struct entry *entries, size_t count, uint32_t columns)
{
    static ARRAY(struct cost) costs;
    const struct cell *first = entries->cell;
    uint32_t thread = output_thread(output, first->thread, false), timer = output_label(output, first->label);
    for (; columns; columns &= columns - 1) {
        int column = __builtin_ctz(columns);
        costs.count = 0;
        for (size_t i = 0; i < count; i++)
            if (entries[i].cell->values[column])
                array_push(&costs,
                           (struct cost){ entries[i].node, (int64_t)entries[i].cell->values[column] });
        if (costs.count)
            output_put_in_slice(
                output, &(struct record){ RECORD_COSTS, .costs = { thread, timer, first->space, column,
                                                                   costs.count, costs.items } });
    }
}

static void write_cells(struct output *output, const struct thread *thread)
{
    static ARRAY(struct entry) entries;
    entries.count = 0;
    uint32_t wanted = wanted_columns(output, thread), filled = 0;
    array_each(id, &thread->cells->dirty) {
        const struct cell *cell = &cells.items[*id];
        uint32_t columns = filled_columns(cell) & wanted;
        if (columns)
            array_push(&entries, (struct entry){ cell->label * SPACE_COUNT + cell->space,
                                                 output_node(output, cell->node), cell });
        filled |= columns;
    }
    array_sort(&entries, compare_entries);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        while (end < entries.count && entries.items[end].group == entries.items[first].group)
            end++;
        write_group(output, &entries.items[first], end - first, filled);
    }
}

void slice_begin(uint64_t end_ns)
{
    array_each(output, &outputs) {
        (*output)->slice = (struct record_slice){ recording.slice_start_ns, end_ns };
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
