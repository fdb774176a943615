#include "collector/analyses/footprint/snapshot.h"

#include "collector/store/records.h"

int64_t snapshot_bytes(const struct snapshot *snapshot)
{
    uint64_t sum = 0;
    array_each(part, &snapshot->parts)
        sum += part->bytes;
    return (int64_t)recording_clamp(sum);
}

void snapshot_copy(struct snapshot *to, const struct snapshot *from)
{
    to->parts.count = 0;
    array_each(part, &from->parts)
        array_push(&to->parts, *part);
    to->time_ns = from->time_ns;
    to->is_unwritten = true;
}

struct part *snapshot_mark(struct snapshot *snapshot, struct process *process, enum marker marker,
                           int64_t bytes)
{
    uint32_t cell = cell_of_marker(process_rest(process), marker);
    size_t place = 0;
    while (place < snapshot->parts.count && snapshot->parts.items[place].cell != cell)
        place++;
    if (place == snapshot->parts.count)
        array_push(&snapshot->parts, (struct part){ .cell = cell });
    snapshot->parts.items[place].bytes += bytes;
    return &snapshot->parts.items[place];
}

const struct part **snapshot_index(const struct snapshot *snapshot)
{
    const struct part **index = xcalloc(cells.count, sizeof(const struct part *));
    array_each(part, &snapshot->parts)
        index[part->cell] = part;
    return index;
}

void snapshot_write(struct snapshot *snapshot, struct process *process, enum column column, enum space space)
{
    struct record_peak peak = { 0, peak_kind(column, space), snapshot->time_ns, snapshot_bytes(snapshot),
                                snapshot->tree_bytes };
    record_add((struct pending){ { RECORD_PEAK, .peak = peak }, process, .modes = MODE_ALLOCATIONS });
    snapshot->is_unwritten = false;
    for (size_t next = 0; next < snapshot->parts.count;) {
        const struct cell *first = &cells.items[snapshot->parts.items[next].cell];
        ARRAY(struct cost) costs = { 0 };
        for (; next < snapshot->parts.count; next++) {
            const struct part *part = &snapshot->parts.items[next];
            const struct cell *cell = &cells.items[part->cell];
            if (cell->thread != first->thread || cell->label != first->label)
                break;
            if (part->bytes > 0)
                array_push(&costs, (struct cost){ cell->node, part->bytes });
        }
        struct record_costs record = { .timer = first->label,
                                       .space = space,
                                       .column = column,
                                       .count = costs.count,
                                       .costs = costs.items };
        if (costs.count)
            record_add((struct pending){ { RECORD_COSTS, .costs = record },
                                         .thread = first->thread,
                                         .modes = MODE_ALLOCATIONS,
                                         .owned = costs.items });
    }
}

void snapshot_keep(const struct snapshot *snapshot)
{
    array_each(part, &snapshot->parts)
        cell_keep(part->cell);
}
