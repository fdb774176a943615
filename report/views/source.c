/* source.c: a function's source text, with the cost of each line. */
#include "report/query/source_file.h"
#include "report/views/annotate.h"
#include "report/views/parts.h"

enum {
    CONTEXT_LINES = 3,
    LONGEST_GAP = 12, /* More lines than this with no cost are left out. */
};

static int in_source_order(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    return strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

line_list source_find_lines(const struct profile *profile, const struct sum *sums, uint32_t function)
{
    line_list lines = { 0 };
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        if (frame->function == function && sums[id].total && *frame->file && frame->line)
            array_push(&lines, (struct source_line){ frame->file, function, frame->line, sums[id] });
    }
    array_sort(&lines, in_source_order);
    return lines;
}

static void add_line(struct table *table, const struct stacks *stacks, struct source_file *file,
                     uint32_t number, struct sum sum)
{
    char *text = source_file_line(file, number), digits[16];
    if (text || sum.total) {
        snprintf(digits, sizeof digits, "%u", number);
        table_share(table, stacks, sum.self);
        table_share(table, stacks, sum.total);
        table_cell(table, STYLE_DIM, digits);
        table_cell(table, share_style(sum.total, stacks->total), text ? text : "");
    }
    free(text);
}

static void add_plain_lines(struct table *table, const struct stacks *stacks, struct source_file *file,
                            uint64_t first, uint64_t end)
{
    for (uint64_t number = first; number < end && number <= UINT32_MAX; number++)
        add_line(table, stacks, file, number, (struct sum){ 0 });
}

static void print_file(const struct stacks *stacks, const struct source_line *first,
                       const struct source_line *end, const struct terminal *terminal)
{
    const struct function *function = &stacks->profile->functions.items[first->function];
    struct source_file file = source_file_open(stacks->profile, stacks->query, first->file);
    if (file.doubt)
        profile_add_note(stacks->profile, file.doubt);
    struct table table = TABLE(SHARES("self"), SHARES("total"), NUMBERS("line"), TEXTS(NULL));
    uint64_t next = first->line > CONTEXT_LINES ? first->line - CONTEXT_LINES : 1;
    if (function->file == first->file && function->line && function->line <= first->line)
        next = function->line;
    for (const struct source_line *line = first; line < end; next = line++->line + UINT64_C(1)) {
        if (line->line - next > LONGEST_GAP) {
            add_plain_lines(&table, stacks, &file, next, next + CONTEXT_LINES);
            for (size_t column = 0; file.in && column < table.column_count; column++)
                table_cell(&table, STYLE_DIM, column + 2 == table.column_count ? "⋮" : "");
            next = line->line - CONTEXT_LINES;
        }
        add_plain_lines(&table, stacks, &file, next, line->line);
        add_line(&table, stacks, &file, line->line, line->sum);
    }
    add_plain_lines(&table, stacks, &file, next, next + CONTEXT_LINES);
    terminal_print(terminal, STYLE_CYAN, "%s\n", first->file);
    table_print(&table, terminal);
    source_file_close(&file);
}

void source_show(const struct stacks *stacks, const line_list *lines, const struct terminal *terminal)
{
    const struct source_line *end = lines->items + lines->count;
    for (const struct source_line *first = lines->items, *last; first < end; first = last) {
        for (last = first; last < end && last->file == first->file;)
            last++;
        print_file(stacks, first, last, terminal);
    }
}
