#include "report/exports/html/measure.h"

#include "report/exports/html/cells.h"
#include "report/query/notes.h"

/* A process's own peak and a range's growth may be on stacks that the whole run leaves with nothing. */
static void take_in_every_choice(struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    const struct metric *metric = stacks->metric;
    const struct query *query = stacks->query;
    enum granularity granularity = stacks->granularity;
    stacks_free(stacks);
    stacks_select(stacks, profile, query, metric, &(struct error){ "" });
    int64_t *values = xcalloc(profile->nodes.nodes.count, sizeof *values);
    const enum column columns[] = { metric->column, peaks_tree_column(metric->column) };
    for (int kind = 0; kind <= metric_is_peak(metric); kind++) {
        stacks->peak.column = metric_is_peak(metric) ? columns[kind] : 0;
        array_each(run, &profile->runs)
            for (uint32_t i = 0; i < run->count && stacks_has_run(stacks, run, metric->column); i++) {
                const struct cost *cost = &profile->costs.items[run->first + i];
                values[cost->node] = MAX(values[cost->node], llabs(cost->value));
            }
    }
    stacks_fill_with(stacks, granularity, values);
}

/* The notes go with the metric, and not to the command's stderr. */
static void take_notes(struct measure *measure)
{
    struct profile *profile = measure->stacks.profile;
    __typeof__(profile->notes) notes = profile->notes;
    struct idmap note_ids = profile->note_ids;
    memset(&profile->notes, 0, sizeof notes);
    profile->note_ids = (struct idmap){ 0 };
    notes_on_moment(&measure->stacks);
    measure->passing_notes = profile->notes.count;
    notes_on_stacks(&measure->stacks);
    notes_on_missing_names(&measure->stacks);
    if (!measure->stacks.total)
        notes_on_nothing(&measure->stacks);
    array_each(note, &profile->notes)
        array_push(&measure->notes, *note);
    array_free(&profile->notes);
    idmap_free(&profile->note_ids);
    profile->notes = notes;
    profile->note_ids = note_ids;
}

bool measure_make(struct measure *measure, struct profile *profile, const struct query *query,
                  const struct metric *metric, bool is_fixed)
{
    struct stacks *stacks = &measure->stacks;
    *measure = (struct measure){ .is_fixed = is_fixed };
    if (!stacks_select(stacks, profile, query, metric, &(struct error){ "" }))
        return false;
    stacks_fill(stacks, is_fixed ? PER_FUNCTION : PER_LINE);
    measure->is_estimated = stacks->estimated;
    measure->sums = stacks_sum_functions(stacks);
    take_notes(measure);
    if (!is_fixed && (metric_is_peak(metric) || metric->column == COLUMN_LIVE))
        take_in_every_choice(stacks);
    stacks_keep_largest(stacks, is_fixed ? 0 : query->rows);
    return true;
}

void measure_free(struct measure *measure)
{
    stacks_free(&measure->stacks);
    free(measure->sums);
    array_free(&measure->notes);
}

/* Whose costs make the peak of these threads. NULL stands for all. */
static void write_peak(const struct stacks *stacks, const id_list *threads, struct json *json)
{
    const struct profile *profile = stacks->profile;
    bool *chosen = xcalloc(profile->processes.count, sizeof *chosen);
    for (uint32_t i = 0; i < (threads ? threads->count : profile->threads.count); i++) {
        uint32_t id = threads ? threads->items[i] : i;
        chosen[profile->threads.items[id].process] |= stacks->selection.threads[id];
    }
    struct high_point peak = peaks_choose(profile, stacks->metric->column, stacks_space(stacks), chosen);
    json_object(json, NULL);
    json_integer(json, "step", peak.column == stacks->metric->column ? AT_OWN_PEAK : AT_TREE_PEAK);
    json_integer(json, "time_ns", (int64_t)peak.time_ns);
    json_array(json, "processes");
    for (uint32_t id = 1; id < profile->processes.count; id++)
        if (chosen[id])
            json_integer(json, NULL, id);
    json_array_end(json);
    json_object_end(json);
    free(chosen);
}

static void write_peaks(const struct stacks *stacks, struct draft *draft)
{
    struct json *json = &draft->json;
    const struct process *processes = stacks->profile->processes.items;
    unsigned kind = peak_kind(stacks->metric->column, stacks_space(stacks));
    json_object(json, "peaks");
    json_column(json, "shared", i, draft->lanes.count + 1,
                write_peak(stacks, i ? &draft->lanes.items[i - 1].threads : NULL, json));
    json_column(json, "own_bytes", id, stacks->profile->processes.count,
                json_integer(json, NULL, (int64_t)processes[id].peaks[kind].bytes));
    json_column(json, "own_ns", id, stacks->profile->processes.count,
                json_integer(json, NULL, (int64_t)processes[id].peaks[kind].time_ns));
    json_object_end(json);
}

static void write_sums(const struct measure *measure, struct draft *draft)
{
    const struct profile *profile = measure->stacks.profile;
    json_array(&draft->json, "sums");
    for (uint32_t id = 1; id < profile->functions.count; id++) {
        if (!measure->sums[id].total)
            continue;
        json_integer(&draft->json, NULL, catalog_function(&draft->catalog, profile, id));
        json_integer(&draft->json, NULL, measure->sums[id].self);
        json_integer(&draft->json, NULL, measure->sums[id].total);
    }
    json_array_end(&draft->json);
}

static void count_part(struct draft *draft, size_t size)
{
    draft->largest = MAX(draft->largest, size);
    draft->weight += size;
}

/* Where cells had to be merged, a table with less detail follows, for the choices that need no more. */
static void write_costs(const struct measure *measure, struct draft *draft)
{
    struct json *json = &draft->json;
    struct outline outline;
    /* Once there is merging, most of the room goes to the charged frames of the merged stacks. */
    bool fits = measure->stacks.nodes.count <= draft->most / 3 * 2;
    outline_make(&outline, &measure->stacks, fits ? draft->most : draft->most / 4);
    struct cost_table tables[BY_STEP + 1];
    int finest = measure->is_fixed ? BY_NODE : BY_STEP, detail = finest;
    while (!cells_make(&tables[detail], &outline, &draft->steps, detail, draft->most) && detail > BY_NODE &&
           !metric_is_peak(measure->stacks.metric)) {
        draft->has_merged_cells = true;
        detail--;
    }
    uint32_t *places = xcalloc(outline.tree.nodes.count, sizeof *places);
    for (int i = detail; i <= finest; i++)
        array_each(cell, &tables[i].cells)
            places[(uint32_t)cell->key] = 1;
    count_part(draft, outline_write(&outline, places, &draft->catalog, json));
    json_array(json, "tables");
    for (int i = finest; i >= detail; i--) {
        cells_write(&tables[i], &draft->steps, places, json);
        count_part(draft, tables[i].cells.count);
        cells_free(&tables[i]);
    }
    json_array_end(json);
    if (outline.is_merged)
        write_sums(measure, draft);
    free(places);
    outline_free(&outline);
}

void measure_write(const struct measure *measure, struct draft *draft)
{
    struct json *json = &draft->json;
    const struct stacks *stacks = &measure->stacks;
    const struct metric *metric = stacks->metric;
    json_object(json, NULL);
    json_string(json, "name", metric->name);
    json_string(json, "title", metric->title);
    json_string(json, "unit", unit_table[metric->unit].name);
    json_string(json, "memory",
                metric->charge == CHARGE_ALLOCATION ? memory_kinds[stacks_space(stacks)].name : "");
    json_boolean(json, "estimated", measure->is_estimated);
    json_boolean(json, "by_slice", !stacks_have_moments(stacks));
    json_column(json, "notes", i, measure->notes.count, json_string(json, NULL, measure->notes.items[i]));
    json_integer(json, "passing_notes", (int64_t)measure->passing_notes);
    if (metric_is_peak(metric) && !measure->is_fixed)
        write_peaks(stacks, draft);
    write_costs(measure, draft);
    json_object_end(json);
}
