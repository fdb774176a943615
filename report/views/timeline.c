#include "report/query/groups.h"
#include "report/query/sizes.h"
#include "report/views/parts.h"
#include "report/views/views.h"

enum { USUAL_ROWS = 25, MOST_ROWS = 10000, BAR_WIDTH = 12, LEAST_STEP_NS = 1000000 };

/* Rows of equal length, at round times. */
struct axis {
    uint64_t origin_ns, step_ns;
    size_t count;
};

static struct axis choose_axis(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    const struct selection *selection = &stacks->selection;
    uint64_t covered = 0, slices = 0, longest = 0;
    for (size_t id = 1; id < profile->slices.count; id++) {
        uint64_t length = profile->slices.items[id].end_ns - profile->slices.items[id].start_ns;
        if (selection->slices[id]) {
            covered += length;
            slices++;
            longest = MAX(length, longest);
        }
    }
    /* Rows much shorter than the slices, or than their resolution, would show detail that was never recorded.
     */
    uint64_t least = slices ? covered / slices / 5 * 4 : 0;
    least = least > longest / USUAL_ROWS ? least : longest / USUAL_ROWS;
    least = stacks_resolution_ns(stacks) ?: least;
    size_t rows = rows_limit(stacks->query, USUAL_ROWS);
    uint64_t last_ns = selection->end_ns > selection->begin_ns ? selection->end_ns - 1 : selection->begin_ns;
    struct axis axis = { .step_ns = LEAST_STEP_NS };
    for (int turn = 0;; axis.step_ns = turn++ % 3 == 1 ? axis.step_ns / 2 * 5 : axis.step_ns * 2) {
        axis.origin_ns = selection->begin_ns / axis.step_ns * axis.step_ns;
        axis.count = (last_ns - axis.origin_ns) / axis.step_ns + 1;
        if (axis.step_ns >= least && axis.count <= rows && axis.count <= MOST_ROWS)
            return axis;
    }
}

static size_t row_at(const struct axis *axis, uint64_t time_ns)
{
    size_t row = time_ns < axis->origin_ns ? 0 : (time_ns - axis->origin_ns) / axis->step_ns;
    return row < axis->count ? row : axis->count - 1;
}

static size_t last_row(const struct axis *axis, const struct slice *slice)
{
    return row_at(axis, slice->end_ns - (slice->end_ns > slice->start_ns));
}

/* A cost that spans several rows is shared among them by time. */
static struct group *spread_shares(const struct stacks *stacks, const struct axis *axis)
{
    uint64_t peak_ns = stacks->peak.time_ns;
    struct groups groups = { 0 };
    for (struct timed_share timed = { 0 }; stacks_next_timed(stacks, stacks->metric->column, &timed);) {
        struct share share = timed.share;
        struct slice slice = stacks->peak.count ? (struct slice){ peak_ns, peak_ns, 0 }
                                                : (struct slice){ timed.start_ns, timed.end_ns, 0 };
        uint32_t function = stacks->nodes.items[share.node].function;
        size_t last = last_row(axis, &slice);
        int64_t given = 0;
        for (size_t row = row_at(axis, slice.start_ns); row < last; row++) {
            uint64_t passed_ns = axis->origin_ns + (row + 1) * axis->step_ns - slice.start_ns;
            int64_t due = (int64_t)((__int128)share.value * passed_ns / (slice.end_ns - slice.start_ns));
            groups_add(&groups, row, function, due - given);
            given = due;
        }
        groups_add(&groups, last, function, share.value - given);
    }
    return groups_finish(&groups, axis->count);
}

/* Of the largest process: the sizes are maxima, which cannot be added. */
static struct size *find_sizes(const struct stacks *stacks, const struct axis *axis)
{
    struct size *rows = xcalloc(axis->count, sizeof *rows);
    size_list sizes = sizes_over_time(stacks->profile, stacks->selection.processes);
    uint32_t process = 0;
    array_each(size, &sizes) {
        if (size->end_ns <= stacks->selection.begin_ns || size->start_ns >= stacks->selection.end_ns)
            continue;
        size_t last = last_row(axis, &(struct slice){ size->start_ns, size->end_ns, 0 });
        for (size_t row = row_at(axis, size->start_ns); row <= last; row++)
            sizes_raise(&rows[row], size);
        if (process && process != size->process)
            profile_note(stacks->profile, "memory sizes are the largest process's; --process chooses one");
        process = size->process;
    }
    array_free(&sizes);
    return rows;
}

static void size_cell(struct table *table, uint64_t bytes)
{
    table_cell(table, STYLE_PLAIN, bytes ? byte_size(bytes).text : "");
}

void timeline_show(const struct stacks *stacks, FILE *out)
{
    struct profile *profile = stacks->profile;
    const struct metric *metric = stacks->metric;
    struct axis axis = choose_axis(stacks);
    struct group *groups = spread_shares(stacks, &axis);
    struct size *sizes = find_sizes(stacks, &axis);
    int64_t most = 0;
    for (size_t row = 0; row < axis.count; row++)
        most = MAX(groups[row].value, most);

    struct table table = TABLE(NUMBERS("from"), NUMBERS(metric->name), TEXTS(NULL),
                               NUMBERS(memory_kinds[stacks->query->space].name), NUMBERS("resident"),
                               TEXTS("hottest function"));
    int decimals = axis.step_ns < 10000000 ? 3 : axis.step_ns < 100000000 ? 2 : axis.step_ns < 1000000000;
    for (size_t row = 0; row < axis.count; row++) {
        int64_t value = groups[row].value;
        table_cell(
            &table, STYLE_PLAIN,
            profile_format(profile, "%.*f s", decimals, (double)(axis.origin_ns + row * axis.step_ns) / 1e9));
        table_cell(&table, STYLE_PLAIN,
                   (metric->column == COLUMN_LIVE ? signed_amount : amount)(metric->unit, value).text);
        table_cell(&table, STYLE_YELLOW, bar(value, most, BAR_WIDTH).text);
        size_cell(&table, sizes[row].bytes[stacks->query->space]);
        size_cell(&table, sizes[row].resident_bytes);
        table_cell(&table, STYLE_CYAN, group_hottest_text(profile, &groups[row]));
    }
    print_table(stacks, &table, out);
    free(sizes);
    free(groups);
}
