/* source.c: a function's source text, with the cost of each line. */
#include "report/query/source_file.h"
#include "report/views/parts.h"
#include "report/views/views.h"

enum {
    CONTEXT_LINES = 3,
    LONGEST_GAP = 12, /* More lines than this with no cost are left out. */
};

struct source_line {
    const char *file;
    uint32_t function, line;
    struct sum sum;
};

typedef ARRAY(struct source_line) line_list;

static int in_source_order(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    return strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* The lines that have a cost, by function. The caller frees them and the array. */
static line_list *collect_lines(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    struct sum *sums = stacks_sum_lines(stacks);
    line_list *lines = xcalloc(profile->functions.count, sizeof *lines);
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        if (sums[id].total && *frame->file && frame->line)
            array_push(&lines[frame->function],
                       (struct source_line){ frame->file, frame->function, frame->line, sums[id] });
    }
    free(sums);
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

static void print_function(const struct stacks *stacks, const struct row *row, line_list *lines, FILE *out)
{
    enum unit unit = stacks->metric->unit;
    struct terminal terminal = terminal_of(out);
    terminal_print(&terminal, STYLE_BOLD, "%s", row->name);
    fprintf(out, ": self %s, total %s, of %s%s (%s)\n", amount(unit, row->second).text,
            amount(unit, row->value).text, stacks->estimated ? "about " : "",
            amount(unit, stacks->total).text, stacks->metric->title);
    array_sort(lines, in_source_order);
    const struct source_line *end = lines->items + lines->count;
    for (const struct source_line *first = lines->items, *last; first < end; first = last) {
        for (last = first; last < end && last->file == first->file;)
            last++;
        print_file(stacks, first, last, &terminal);
    }
}

static void explain_no_lines(const struct profile *profile, const struct function *function,
                             struct error *err)
{
    const struct module *module = &profile->modules.items[function->module];
    if (!function->module)
        error_set(err, "%s is not a function, so it has no source", function->name);
    else if (module->file.kind == SYMBOL_JIT)
        error_set(err, "%s is generated code, and a perf map has names but no lines", function->name);
    else if (module->file.kind == SYMBOL_VDSO)
        error_set(err, "%s is the kernel's code, in the vDSO, which has no line information", function->name);
    else
        error_set(err, "%s has no line information: build %s with -g, or install its debug information",
                  function->name, module->name);
}

bool source_show(const struct stacks *stacks, const row_list *rows, FILE *out, struct error *err)
{
    struct profile *profile = stacks->profile;
    line_list *lines = collect_lines(stacks);
    size_t shown = 0;
    const struct function *first_lacking = NULL;
    array_each(row, rows) {
        if (!row->id) {
            profile_note(profile, "more functions match; -n all shows them");
        } else if (lines[row->id].count) {
            fputs(shown++ ? "\n" : "", out);
            print_function(stacks, row, &lines[row->id], out);
        } else if (!first_lacking) {
            first_lacking = &profile->functions.items[row->id];
        }
    }
    for (size_t id = 0; id < profile->functions.count; id++)
        array_free(&lines[id]);
    free(lines);
    if (!first_lacking)
        return true;
    explain_no_lines(profile, first_lacking, err);
    if (shown)
        profile_note(profile, "%s", err->message);
    return shown;
}
