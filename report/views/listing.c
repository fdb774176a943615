#include "report/views/rows.h"
#include "report/views/views.h"

#include <inttypes.h>

static int least_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->value, b->value) ?: strcmp(a->name, b->name);
}

static int by_id(const void *left, const void *right)
{
    return COMPARE(((const struct row *)left)->id, ((const struct row *)right)->id);
}

/* The rows come in order of function, so that the rounding falls as in stacks_counts(). */
static void print_listing(const struct stacks *stacks, const char *heading, row_list *rows, int64_t *carry,
                          FILE *out)
{
    size_t kept = 0;
    int64_t total = 0;
    array_each(row, rows) {
        total += row->value = unit_count_next(stacks->metric->unit, carry, row->value);
        if (row->value)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
    if (!total)
        return;
    rows_rank(rows, stacks->filter->rows);
    array_sort(rows, least_first);
    fprintf(out, "%s\n", heading);
    array_each(row, rows)
        fprintf(out, "%12" PRId64 " %s\n", row->value, row->name);
    fprintf(out, "%12" PRId64 " TOTAL\n", total);
}

static void list_whole(const struct stacks *stacks, FILE *out)
{
    const struct metric *metric = stacks->metric;
    const char *heading =
        metric->is_default ? profile_format(stacks->profile, "profile_%s:", metric->mode)
                           : profile_format(stacks->profile, "profile_%s (%s):", metric->mode, metric->name);
    struct sum *sums = stacks_sum_functions(stacks);
    row_list rows = { 0 };
    rows_add_functions(&rows, stacks, sums);
    print_listing(stacks, heading, &rows, &(int64_t){ 0 }, out);
    array_free(&rows);
    free(sums);
}

static void list_threads(const struct stacks *stacks, FILE *out)
{
    struct profile *profile = stacks->profile;
    uint32_t *places = xcalloc(profile->functions.count, sizeof *places); /* In `rows`, plus one. */
    row_list rows = { 0 };
    int64_t carry = 0;
    struct share share = { 0 };
    for (bool more = stacks_next_share(stacks, COLUMN_TIME, &share); more; rows.count = 0) {
        uint32_t thread = share.thread;
        for (; more && share.thread == thread; more = stacks_next_share(stacks, COLUMN_TIME, &share)) {
            uint32_t function = stacks->nodes.items[share.node].function;
            if (!places[function]) {
                array_push(&rows, (struct row){ function_name(profile, function), function, 0, 0 });
                places[function] = rows.count;
            }
            rows.items[places[function] - 1].value += share.value;
        }
        array_each(row, &rows)
            places[row->id] = 0;
        array_sort(&rows, by_id);
        if (profile->threads.items[thread].flags & THREAD_CHOSEN)
            print_listing(stacks,
                          profile_format(profile, "profile_time_thread: %s", thread_label(profile, thread)),
                          &rows, &carry, out);
    }
    array_free(&rows);
    free(places);
}

void listing_show(const struct stacks *stacks, FILE *out)
{
    bool is_time = stacks->metric->column == COLUMN_TIME;
    if (!is_time || (stacks->profile->modes & MODE_TIME))
        list_whole(stacks, out);
    if (is_time && (stacks->profile->modes & MODE_TIME_THREAD))
        list_threads(stacks, out);
}
