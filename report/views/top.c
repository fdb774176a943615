/* top.c: the views `top` and `lines`, which differ in what they group by. */
#include "report/views/parts.h"
#include "report/views/views.h"

enum {
    USUAL_ROWS = 25,
    LEAST_CALLER_SHARE = 20, /* Without -n, a function with no self needs 1/20 of the total. */
};

static void print_rows(const struct stacks *stacks, row_list *rows, const uint32_t *hottest, FILE *out)
{
    struct profile *profile = stacks->profile;
    struct table table =
        TABLE(SHARES("self"), SHARES("total"), TEXTS("function"), TEXTS(hottest ? "where" : "line"));
    rows_rank(rows, rows_limit(stacks->query, USUAL_ROWS));
    array_each(row, rows) {
        if (!row->id && !row->value)
            break;
        const struct frame *frame = &profile->frames.items[hottest ? 0 : row->id];
        table_share(&table, stacks, row->value);
        table_share(&table, stacks, row->second);
        table_cell(&table, STYLE_PLAIN, row->name);
        table_cell(&table, STYLE_CYAN,
                   hottest ? hottest_place(profile, hottest, row->id)
                           : place_text(profile, frame->function, frame->file, frame->line));
    }
    print_table(stacks, &table, out);
    array_free(rows);
}

void top_show(const struct stacks *stacks, FILE *out)
{
    struct sum *sums = stacks_sum_functions(stacks);
    row_list rows = { 0 };
    for (uint32_t id = 1; id < stacks->profile->functions.count; id++)
        if (sums[id].self || sums[id].total > (stacks->query->rows ? 0 : stacks->total / LEAST_CALLER_SHARE))
            array_push(&rows,
                       (struct row){ function_name(stacks->profile, id), id, sums[id].self, sums[id].total });
    free(sums);
    uint32_t *hottest = hottest_frames(stacks);
    print_rows(stacks, &rows, hottest, out);
    free(hottest);
}

void lines_show(const struct stacks *stacks, FILE *out)
{
    const struct profile *profile = stacks->profile;
    struct sum *sums = stacks_sum_lines(stacks);
    row_list rows = { 0 };
    for (uint32_t id = 1; id < profile->frames.count; id++)
        if (sums[id].self)
            array_push(&rows, (struct row){ function_name(profile, profile->frames.items[id].function), id,
                                            sums[id].self, sums[id].total });
    free(sums);
    print_rows(stacks, &rows, NULL, out);
}
