#include "report/exports/html/lists.h"

#include "report/query/leaks.h"
#include "report/query/waits.h"
#include "report/views/parts.h"

enum { MOST_FRAMES = 64, MOST_LEAKS = 3000, MOST_WAIT_ROWS = 300, MOST_WAITS = 3000, LEAST_WAITS = 10 };

/* The type Path in report/page/types.d.ts, or null. */
static void write_path(const struct stacks *stacks, uint32_t recorded, struct catalog *catalog,
                       struct json *json, const char *key)
{
    const struct profile *profile = stacks->profile;
    const struct tree_node *nodes = profile->nodes.nodes.items;
    uint32_t node = stacks->node_of[recorded];
    if (!node) {
        json_literal(json, key, "null");
        return;
    }
    json_object(json, key);
    json_array(json, "lines");
    for (int depth = 0; node && depth < MOST_FRAMES; depth++) {
        json_integer(json, NULL,
                     catalog_line(catalog, profile, &profile->frames.items[stacks->nodes.items[node].frame]));
        node = is_entry_point(stacks, node) ? 0 : stacks->nodes.items[node].parent;
    }
    json_array_end(json);
    json_array(json, "functions");
    struct idmap seen = { 0 };
    for (; recorded; recorded = nodes[recorded].parent) {
        const struct location *location = &profile->locations.items[nodes[recorded].key];
        for (uint32_t i = 0; i < location->count; i++) {
            uint32_t function = location_frame(profile, location, i)->function;
            if (!(*idmap_at(&seen, 0, function))++)
                json_integer(json, NULL, catalog_function(catalog, profile, function));
        }
    }
    idmap_free(&seen);
    json_array_end(json);
    json_object_end(json);
}

struct left_row {
    enum left_kind kind;
    uint32_t thread, timer, node, holder;
    struct blocks blocks;
};

struct left_rows {
    ARRAY(struct left_row) rows;
    struct idmap places;
};

/* A thread's blocks of one stack are all of one kind, and what is merged has its kind for a stack. */
static struct blocks *row_for(struct left_rows *left, struct left_row row)
{
    uint32_t *place =
        idmap_at(&left->places, row.thread, (uint64_t)row.timer << 32 | (row.node ?: ~row.kind));
    if (!*place || !left->rows.count) {
        array_push(&left->rows, row);
        *place = left->rows.count;
    }
    return &left->rows.items[*place - 1].blocks;
}

static void gather_left(const struct stacks *stacks, const bool *suppressed, struct left_rows *left)
{
    struct profile *profile = stacks->profile;
    const struct query *query = stacks->query;
    array_each(run, &profile->runs) {
        uint32_t process = profile->threads.items[run->thread].process;
        bool is_bytes = stacks_has_run(stacks, run, COLUMN_LIVE);
        if (leaks_lists_lost(profile, query, process) ||
            !(is_bytes || stacks_has_run(stacks, run, COLUMN_LIVE_BLOCKS)))
            continue;
        enum left_kind kind = leaks_why_still_live(profile, query, process) ? LEFT_LIVE : LEFT_NOT_FREED;
        for (const struct cost *cost = &profile->costs.items[run->first], *end = cost + run->count;
             cost < end; cost++)
            add_blocks(row_for(left, (struct left_row){ .kind = kind, run->thread, run->timer, cost->node }),
                       is_bytes ? cost->value : 0, is_bytes ? 0 : cost->value);
    }
    array_filter(row, &left->rows, row->blocks.bytes);
    array_each(row, &left->rows)
        row->kind = leaks_set_aside(profile, query, suppressed, row->node, row->kind);
    array_each(leak, &profile->leaks)
        if (stacks->selection.threads[leak->thread] && stacks->selection.timers[leak->timer] &&
            leaks_lists_lost(profile, query, profile->threads.items[leak->thread].process))
            array_push(&left->rows, (struct left_row){ leak->is_suppressed ? LEFT_SUPPRESSED : LEFT_LOST,
                                                       leak->thread,
                                                       leak->timer,
                                                       profile->costs.items[leak->cost].node,
                                                       leak->holder,
                                                       { leak->bytes, leak->blocks } });
}

static int lost_and_largest_first(const void *left, const void *right)
{
    const struct left_row *a = left, *b = right;
    return COMPARE(a->kind, b->kind) ?: COMPARE(b->blocks.bytes, a->blocks.bytes) ?: COMPARE(a->node, b->node);
}

static void write_left(const struct stacks *stacks, const struct left_row *row, struct catalog *catalog,
                       struct json *json)
{
    json_object(json, NULL);
    json_string(json, "kind", left_kind_names[row->kind]);
    json_boolean(json, "listed", row->kind < LEFT_SUPPRESSED);
    json_integer(json, "thread", row->thread);
    json_integer(json, "timer", row->timer);
    json_integer(json, "bytes", row->blocks.bytes);
    json_integer(json, "blocks", row->blocks.count);
    write_path(stacks, row->node, catalog, json, "path");
    write_path(stacks, row->holder, catalog, json, "holder");
    json_object_end(json);
}

void lists_write_leaks(struct profile *profile, const struct query *query, struct catalog *catalog,
                       struct json *json)
{
    struct stacks stacks;
    struct error err;
    bool *suppressed =
        profile->modes & MODE_ALLOCATIONS ? suppressions_apply(&query->suppressions, profile, &err) : NULL;
    if (!suppressed)
        return;
    stacks_select(&stacks, profile, query, metric_of(COLUMN_LIVE), &err);
    struct left_rows left = { 0 }, merged = { 0 };
    gather_left(&stacks, suppressed, &left);
    int64_t *used = xcalloc(profile->nodes.nodes.count, sizeof *used);
    array_each(row, &left.rows)
        used[row->node] = 1;
    stacks_fill_with(&stacks, PER_LINE, used);
    array_filter(row, &left.rows, stacks.node_of[row->node]);
    array_sort(&left.rows, lost_and_largest_first);
    json_array(json, "leaks");
    array_each(row, &left.rows) {
        if (row - left.rows.items < MOST_LEAKS)
            write_left(&stacks, row, catalog, json);
        else
            add_blocks(row_for(&merged, (struct left_row){ .kind = row->kind, row->thread, row->timer }),
                       row->blocks.bytes, row->blocks.count);
    }
    array_each(row, &merged.rows)
        write_left(&stacks, row, catalog, json);
    json_array_end(json);
    array_free(&left.rows);
    array_free(&merged.rows);
    idmap_free(&left.places);
    idmap_free(&merged.places);
    stacks_free(&stacks);
    free(suppressed);
}

static void write_wait(const struct waits *waits, const struct one_wait *wait, struct catalog *catalog,
                       struct json *json)
{
    json_object(json, NULL);
    json_integer(json, "thread", wait->thread);
    json_integer(json, "timer", wait->timer);
    json_integer(json, "start_ns", (int64_t)wait->start_ns);
    json_integer(json, "end_ns", (int64_t)wait->end_ns);
    json_string(json, "ending", waits_ending_text(waits, wait));
    write_path(&waits->waiters, wait->node, catalog, json, "path");
    write_path(&waits->enders, wait->ender ? wait->ender_node : 0, catalog, json, "ender");
    json_object_end(json);
}

void lists_write_waits(struct profile *profile, const struct query *query, struct catalog *catalog,
                       struct json *json)
{
    struct waits waits;
    if (waits_build(&waits, profile, query, WAITS_ALL, &(struct error){ "" })) {
        size_t count = MIN(waits.rows.count, MOST_WAIT_ROWS), left_out = 0;
        json_array(json, "waits");
        array_each(row, &waits.rows) {
            size_t kept = row < waits.rows.items + count
                              ? MIN(row->waits.count, MAX(MOST_WAITS / count, LEAST_WAITS))
                              : 0;
            left_out += row->waits.count - kept;
            if (!kept)
                continue;
            json_object(json, NULL);
            json_string(json, "name", row->name);
            json_boolean(json, "stall", row->stall);
            json_string(json, "summary", waits_row_text(&waits, row));
            json_column(json, "longest", i, kept, write_wait(&waits, row->waits.items[i], catalog, json));
            json_object_end(json);
        }
        json_array_end(json);
        json_integer(json, "waits_left_out", (int64_t)left_out);
    }
    waits_free(&waits);
}
