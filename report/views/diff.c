#include "report/text/table.h"
#include "report/views/views.h"

#include <ctype.h>

enum { USUAL_ROWS = 20 };

static void add_row(struct table *table, enum unit unit, const struct change *change, int64_t most_noise)
{
    int64_t base = change->self[SIDE_BASE], growth = change_growth(change);
    bool noise = growth && llabs(growth) <= most_noise;
    enum style style = noise ? STYLE_DIM : growth > 0 ? STYLE_RED : growth < 0 ? STYLE_GREEN : STYLE_PLAIN;
    enum style plain = noise ? STYLE_DIM : STYLE_PLAIN;
    table_cell(table, plain, amount(unit, base).text);
    table_cell(table, plain, amount(unit, change->self[SIDE_NEW]).text);
    table_cell(table, style, signed_amount(unit, growth).text);
    table_cell(table, style, base || !growth ? signed_percentage(growth, base).text : "new");
    table_cell(table, plain, noise ? "noise" : "");
    table_cell(table, plain, change->name);
}

/* What sampling can explain comes after all that it cannot. */
static void rank_changes(row_list *rows, const struct comparison *comparison)
{
    for (uint32_t id = 1; id < comparison->functions.count; id++) {
        const struct change *change = &comparison->functions.items[id];
        int64_t size = llabs(change_growth(change));
        bool is_noise = size <= comparison_noise(comparison, change->self);
        if (change->self[SIDE_NEW] || change->self[SIDE_BASE])
            array_push(rows, (struct row){ change->name, id, is_noise ? 0 : size, size });
    }
    rows_rank(rows, 0);
}

void diff_text_write(const struct comparison *comparison, FILE *out)
{
    const struct stacks *base = comparison->sides[SIDE_BASE], *changed = comparison->sides[SIDE_NEW];
    enum unit unit = base->metric->unit;
    struct table table = TABLE(NUMBERS("base"), NUMBERS("new"), NUMBERS("change"), NUMBERS(NULL),
                               NUMBERS(NULL), TEXTS("function"));

    row_list rows = { 0 };
    rank_changes(&rows, comparison);
    struct change other = { .name = "[other]" };
    for (size_t i = 0; i < rows.count; i++) {
        const struct change *change = &comparison->functions.items[rows.items[i].id];
        if (i < rows_limit(base->query, USUAL_ROWS) && rows.items[i].second) {
            add_row(&table, unit, change, comparison_noise(comparison, change->self));
        } else {
            other.self[SIDE_BASE] += change->self[SIDE_BASE];
            other.self[SIDE_NEW] += change->self[SIDE_NEW];
        }
    }
    if (other.self[SIDE_BASE] || other.self[SIDE_NEW])
        add_row(&table, unit, &other, comparison_noise(comparison, other.self));
    add_row(&table, unit, comparison->functions.items, comparison->total_noise);
    array_free(&rows);

    struct terminal terminal = terminal_of(out);
    const char *title = base->metric->title;
    terminal_print(&terminal, STYLE_BOLD, "%c%s%s", toupper(title[0]), title + 1,
                   base->estimated || changed->estimated ? ", estimated" : "");
    fprintf(out, ", from %s to %s\n", base->profile->recordings.items[1].path,
            changed->profile->recordings.items[1].path);
    table_print(&table, &terminal);
}
