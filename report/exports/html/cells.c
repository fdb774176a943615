#include "report/exports/html/cells.h"

#include "common/base/sort.h"
#include "report/exports/html/weights.h"

typedef __typeof__(((struct cost_table *)0)->cells) cell_list;

static uint32_t thread_of(const struct cost_table *table, const struct table_cost *cell)
{
    return table->groups.items[cell->key >> 32].thread;
}

static void set_node(struct table_cost *cell, uint32_t node)
{
    cell->key = cell->key >> 32 << 32 | node;
}

/* Sorts, and adds up those that have one key. */
static void join(cell_list *cells)
{
    array_sort_by_key(cells);
    size_t kept = 0;
    array_each(cell, cells) {
        if (kept && cells->items[kept - 1].key == cell->key)
            cells->items[kept - 1].value += cell->value;
        else
            cells->items[kept++] = *cell;
    }
    cells->count = kept;
    array_filter(cell, cells, cell->value);
}

struct cutter {
    struct cost_table *table;
    const struct steps *steps;
    enum detail detail;
    struct idmap groups; /* By timer and step, for one thread. */
    size_t joined;       /* How many cells were left by the last join. */
};

static void add_cell(struct cutter *cutter, const struct share *share, int64_t step, struct piece piece)
{
    struct cost_table *table = cutter->table;
    if (!piece.value)
        return;
    struct cell_group group = { 0 };
    if (cutter->detail >= BY_THREAD)
        group = (struct cell_group){ .thread = share->thread, .timer = share->timer };
    if (cutter->detail == BY_STEP)
        group = (struct cell_group){ share->thread, share->timer, step, piece.start_ns, piece.end_ns };
    if (table->groups.count && table->groups.items[table->groups.count - 1].thread != group.thread)
        idmap_free(&cutter->groups);
    uint32_t *number = idmap_at(&cutter->groups, group.timer, group.step);
    if (!*number || !table->groups.count) {
        array_push(&table->groups, group);
        *number = table->groups.count;
    }
    struct cell_group *known = &table->groups.items[*number - 1];
    known->start_ns = MIN(known->start_ns, group.start_ns);
    known->end_ns = MAX(known->end_ns, group.end_ns);
    array_push(&table->cells,
               (struct table_cost){ (uint64_t)(*number - 1) << 32 | share->node, piece.value });
    if (table->cells.count > 2 * cutter->joined + (1 << 22)) {
        join(&table->cells);
        cutter->joined = table->cells.count;
    }
}

static int64_t step_at(const struct steps *steps, uint64_t time_ns)
{
    return MIN(MAX((int64_t)(time_ns / steps->step_ns) - (int64_t)steps->first, -1), (int64_t)steps->count);
}

/* As --from and --to would, at every multiple of a step. */
static void add_timed(struct cutter *cutter, const struct stacks *stacks)
{
    const struct steps *steps = cutter->steps;
    for (struct timed_share timed = { 0 }; stacks_next_timed(stacks, stacks->metric->column, &timed);) {
        struct piece whole = { timed.start_ns, timed.end_ns, timed.share.value, 0 };
        if (!run_has_moments(stacks->profile, &stacks->profile->runs.items[timed.share.run - 1])) {
            add_cell(cutter, &timed.share, step_at(steps, (whole.start_ns + whole.end_ns) / 2), whole);
            continue;
        }
        for (int64_t step = step_at(steps, whole.start_ns); step <= step_at(steps, whole.end_ns); step++) {
            struct piece part = { .start_ns = (steps->first + step) * steps->step_ns };
            part.end_ns = part.start_ns + steps->step_ns;
            part.value = piece_between(&whole, step < 0 ? 0 : part.start_ns,
                                       step == (int64_t)steps->count ? UINT64_MAX : part.end_ns);
            add_cell(cutter, &timed.share, step, part);
        }
    }
}

/* Shares come thread by thread, and so must these two kinds together. */
static void add_peaks(struct cutter *cutter, const struct stacks *stacks)
{
    enum column column = stacks->metric->column;
    struct stacks kinds[] = { [AT_OWN_PEAK] = *stacks, [AT_TREE_PEAK] = *stacks };
    kinds[AT_OWN_PEAK].peak.column = column;
    kinds[AT_TREE_PEAK].peak.column = peaks_tree_column(column);
    array_each(run, &stacks->profile->runs)
        for (int kind = AT_OWN_PEAK; kind <= AT_TREE_PEAK; kind++)
            for (uint32_t i = 0; i < run->count && stacks_has_run(&kinds[kind], run, column); i++) {
                const struct cost *cost = &stacks->profile->costs.items[run->first + i];
                struct share share = { .node = stacks->node_of[cost->node], run->thread, run->timer };
                add_cell(cutter, &share, kind, (struct piece){ .value = share.node ? cost->value : 0 });
            }
}

static size_t thread_end(const struct cost_table *table, size_t first)
{
    size_t end = first;
    while (end < table->cells.count &&
           thread_of(table, &table->cells.items[end]) == thread_of(table, &table->cells.items[first]))
        end++;
    return end;
}

/* The most cells that one thread may keep. What the smaller threads leave is shared by the others. */
static size_t find_quota(const struct cost_table *table, size_t most)
{
    ARRAY(uint64_t) counts = { 0 };
    for (size_t first = 0; first < table->cells.count; first += counts.items[counts.count - 1])
        array_push(&counts, thread_end(table, first) - first);
    array_sort_by_key(&counts);
    size_t quota = most;
    for (size_t i = 0; i < counts.count && counts.items[i] <= (quota = most / (counts.count - i)); i++)
        most -= counts.items[i];
    array_free(&counts);
    return quota;
}

static void merge_light(cell_list *cells, struct outline *outline, size_t kept,
                        uint32_t (*merge)(struct outline *, uint32_t))
{
    struct weights weights = { 0 };
    array_each(cell, cells)
        weights.counts[weight_of(cell->value)]++;
    int light = weights_heaviest_left_out(&weights, kept);
    array_each(cell, cells) {
        uint32_t later = cells->items[look_ahead(cell - cells->items, cells->count, 1)].key;
        __builtin_prefetch(&outline->tree.nodes.items[later]);
        if (weight_of(cell->value) <= light)
            set_node(cell, merge(outline, (uint32_t)cell->key));
    }
    join(cells);
}

/* The whole run's functions are known apart from the cells, so there the callers are worth more. */
static void shrink(struct cost_table *table, struct outline *outline, enum detail detail, size_t quota)
{
    __auto_type merge = detail == BY_NODE ? outline_keep_callers : outline_keep_function;
    cell_list own = { 0 };
    size_t kept = 0;
    for (size_t first = 0, end; first < table->cells.count; first = end) {
        end = thread_end(table, first);
        own.count = end - first;
        array_reserve(&own, own.count);
        memcpy(own.items, table->cells.items + first, own.count * sizeof *own.items);
        for (int turn = 0; turn < 3 && own.count > quota; turn++)
            merge_light(&own, outline,
                        turn == 0   ? quota / 2
                        : turn == 1 ? 0
                                    : quota,
                        turn < 2 ? merge : outline_keep_nothing);
        array_each(cell, &own)
            table->cells.items[kept++] = *cell;
    }
    table->cells.count = kept;
    array_free(&own);
}

bool cells_make(struct cost_table *table, struct outline *outline, const struct steps *steps,
                enum detail detail, size_t most)
{
    *table = (struct cost_table){ 0 };
    struct cutter cutter = { .table = table, .steps = steps, .detail = detail };
    struct stacks stacks = *outline->stacks;
    stacks.node_of = outline->node_of;
    if (metric_is_peak(stacks.metric))
        add_peaks(&cutter, &stacks);
    else if (detail == BY_STEP)
        add_timed(&cutter, &stacks);
    else
        for (struct share share = { 0 }; stacks_next_share(&stacks, stacks.metric->column, &share);)
            add_cell(&cutter, &share, 0, (struct piece){ .value = share.value });
    idmap_free(&cutter.groups);
    join(&table->cells);
    if (table->cells.count <= most)
        return true;
    shrink(table, outline, detail, find_quota(table, most));
    return false;
}

void cells_write(struct cost_table *table, const struct steps *steps, const uint32_t *places,
                 struct json *json)
{
    const struct cell_group *groups = table->groups.items;
    size_t count = table->groups.count;
    uint32_t *sizes = xcalloc(count + 1, sizeof *sizes);
    array_each(cell, &table->cells) {
        set_node(cell, places[(uint32_t)cell->key]);
        sizes[cell->key >> 32]++;
    }
    array_sort_by_key(&table->cells);
    json_object(json, NULL);
    json_column(json, "thread", i, count, json_integer(json, NULL, groups[i].thread));
    json_column(json, "timer", i, count, json_integer(json, NULL, groups[i].timer));
    json_column(json, "step", i, count, json_integer(json, NULL, groups[i].step));
    json_column(
        json, "early_ns", i, count,
        json_integer(json, NULL,
                     (int64_t)((steps->first + groups[i].step) * steps->step_ns - groups[i].start_ns)));
    json_column(json, "length_ns", i, count,
                json_integer(json, NULL, (int64_t)(groups[i].end_ns - groups[i].start_ns)));
    json_column(json, "size", i, count, json_integer(json, NULL, sizes[i]));
    const struct table_cost *cells = table->cells.items;
    json_column(
        json, "nodes", i, table->cells.count,
        json_integer(json, NULL,
                     (uint32_t)(cells[i].key -
                                (i && cells[i - 1].key >> 32 == cells[i].key >> 32 ? cells[i - 1].key : 0))));
    json_column(json, "values", i, table->cells.count, json_integer(json, NULL, cells[i].value));
    json_object_end(json);
    free(sizes);
}

void cells_free(struct cost_table *table)
{
    array_free(&table->groups);
    array_free(&table->cells);
}
