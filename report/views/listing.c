#include "report/views/views.h"

#include <inttypes.h>

static int least_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->value, b->value) ?: strcmp(a->name, b->name);
}

/* The rows come in order of function, so that the rounding falls as in stacks_counts(). */
static void print_listing(const struct stacks *stacks, const char *heading, row_list *rows, int64_t *carry,
                          FILE *out)
{
    int64_t total = 0;
    array_each(row, rows)
        total += row->value = unit_count_next(stacks->metric->unit, carry, row->value);
    array_filter(row, rows, row->value);
    if (!total)
        return;
    rows_rank(rows, stacks->query->rows);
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
        metric_is_default(metric)
            ? profile_format(stacks->profile, "profile_%s:", metric_mode(metric))
            : profile_format(stacks->profile, "profile_%s (%s):", metric_mode(metric), metric->name);
    row_list rows = rows_of_functions(stacks);
    print_listing(stacks, heading, &rows, &(int64_t){ 0 }, out);
    array_free(&rows);
}

/* Returns each thread's rows, by its id. The caller frees them and the array. */
static row_list *rows_by_thread(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    row_list *lists = xcalloc(profile->threads.count, sizeof *lists);
    uint32_t *places = xcalloc(profile->functions.count, sizeof *places); /* In the latest thread's rows. */
    for (struct share share = { 0 }; stacks_next_share(stacks, COLUMN_TIME, &share);) {
        row_list *rows = &lists[share.thread];
        uint32_t function = stacks->nodes.items[share.node].function;
        if (places[function] >= rows->count || rows->items[places[function]].id != function) {
            places[function] = rows->count;
            array_push(rows, (struct row){ function_name(profile, function), function, 0, 0 });
        }
        rows->items[places[function]].value += share.value;
    }
    free(places);
    return lists;
}

/* Ids follow the threads' first samples, whose order changes from run to run. */
static int by_process_and_start(const void *left, const void *right, void *context)
{
    const struct thread *threads = context;
    const struct thread *a = &threads[*(const uint32_t *)left], *b = &threads[*(const uint32_t *)right];
    int order = COMPARE(a->process, b->process) ?: COMPARE(b->flags & THREAD_MAIN, a->flags & THREAD_MAIN);
    return order ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->tid, b->tid);
}

static void list_threads(const struct stacks *stacks, FILE *out)
{
    struct profile *profile = stacks->profile;
    row_list *lists = rows_by_thread(stacks);
    uint32_t *ids = XNEWVEC(uint32_t, profile->threads.count);
    for (uint32_t id = 0; id < profile->threads.count; id++)
        ids[id] = id;
    qsort_r(ids, profile->threads.count, sizeof *ids, by_process_and_start, profile->threads.items);
    int64_t carry = 0;
    for (const uint32_t *id = ids; id < ids + profile->threads.count; id++) {
        rows_sort_by_id(&lists[*id]);
        if (profile->threads.items[*id].flags & THREAD_CHOSEN)
            print_listing(stacks,
                          profile_format(profile, "profile_time_thread: %s", thread_label(profile, *id)),
                          &lists[*id], &carry, out);
        array_free(&lists[*id]);
    }
    free(ids);
    free(lists);
}

void listing_show(const struct stacks *stacks, FILE *out)
{
    bool is_time = stacks->metric->column == COLUMN_TIME;
    if (!is_time || (stacks->profile->modes & MODE_TIME))
        list_whole(stacks, out);
    if (is_time && (stacks->profile->modes & MODE_TIME_THREAD))
        list_threads(stacks, out);
}
