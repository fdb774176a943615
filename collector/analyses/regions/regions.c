/* regions.c: adds up the phases of OpenMP's regions. They have no columns in the cells, which every other
 * program would pay for. */
#include "collector/events/stage.h"
#include "collector/store/cells.h"
#include "collector/store/records.h"

#include <sys/param.h>

enum { REGION_COLUMNS = COLUMN_REGION_EXCESS - COLUMN_REGION_TIME + 1 };

struct total {
    uint32_t cell;
    int64_t values[REGION_COLUMNS];
};

/* In this slice. */
struct totals {
    ARRAY(struct total) list;
    struct idmap places; /* In that, plus one, by cell. */
};

extern const struct stage regions_analysis;
STAGE_STATE(regions_analysis, process, struct totals, totals_of)

static void on_phase(const struct phase *phase)
{
    struct totals *totals = totals_of(phase->thread->process);
    uint32_t cell = cell_at(phase->thread, phase->stack), *place = idmap_at(&totals->places, 0, cell);
    if (!*place) {
        array_push(&totals->list, (struct total){ .cell = cell });
        *place = totals->list.count;
    }
    uint64_t mean_ns = MIN(phase->mean_busy_ns, phase->length_ns);
    uint64_t values[REGION_COLUMNS] = { phase->length_ns, phase->length_ns * phase->threads,
                                        (phase->length_ns - mean_ns) * phase->threads,
                                        MAX(phase->most_busy_ns, mean_ns) - mean_ns };
    int64_t *sums = totals->list.items[*place - 1].values;
    for (int i = 0; i < REGION_COLUMNS; i++)
        sums[i] = recording_clamp(sums[i] + values[i]);
}

static void forget(struct process *process)
{
    struct totals *totals = totals_of_if_any(process);
    if (totals) {
        array_free(&totals->list);
        idmap_free(&totals->places);
    }
}

static void end_slice(struct process *process, const struct slice *slice)
{
    (void)slice;
    if (!totals_of_if_any(process))
        return;
    array_each(total, &totals_of(process)->list) {
        const struct cell *cell = &cells.items[total->cell];
        for (int i = 0; i < REGION_COLUMNS; i++) {
            struct cost *cost = xmalloc(sizeof *cost);
            *cost = (struct cost){ cell->node, total->values[i] };
            struct record_costs costs = {
                .timer = cell->label, .column = COLUMN_REGION_TIME + i, .count = 1, .costs = cost
            };
            record_add((struct pending){ { RECORD_COSTS, .costs = costs },
                                         .thread = cell->thread,
                                         .modes = MODES_SAMPLED,
                                         .owned = cost });
        }
    }
    forget(process);
}

static void keep(struct process *process)
{
    if (totals_of_if_any(process))
        array_each(total, &totals_of(process)->list)
            cell_keep(total->cell);
}

const struct stage regions_analysis = {
    .on_phase = on_phase,
    .end_slice = end_slice,
    .keep = keep,
    .free_process = forget,
};
