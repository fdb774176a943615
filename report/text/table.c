#include "report/text/table.h"

#include "report/text/text.h"

#include <stdint.h>
#include <sys/param.h>

enum {
    GAP = 2,
    NARROWEST_TEXT = 8,
    WIDEST_PADDING = 60, /* Where nothing is cut, one long name should not push all the rows apart. */
};

void table_cell(struct table *table, enum style style, const char *text)
{
    struct table_column *column = &table->columns[table->cells.count % table->column_count];
    size_t width = text_width(text);
    if (width && column->heading && text_width(column->heading) > width)
        width = text_width(column->heading);
    column->width = MAX(column->width, width);
    array_push(&table->cells, (struct table_cell){ xstrdup(text), style });
}

/* Takes from the widest text until the table fits, and then drops text from the right. */
static void fit(struct table *table, size_t room)
{
    size_t used = 0;
    struct table_column *end = table->columns + table->column_count;
    for (struct table_column *column = table->columns; column < end; column++) {
        if (column->alignment == ALIGN_TEXT && column->width > (room == SIZE_MAX ? WIDEST_PADDING : room))
            column->width = room == SIZE_MAX ? WIDEST_PADDING : room;
        used += column->width ? GAP + column->width : 0;
    }
    while (used > room) {
        struct table_column *widest = NULL, *last = NULL;
        for (struct table_column *column = table->columns; column < end; column++) {
            if (column->alignment != ALIGN_TEXT || !column->width)
                continue;
            last = widest ? column : NULL;
            widest = !widest || column->width >= widest->width ? column : widest;
        }
        if (last && widest->width <= 2 * NARROWEST_TEXT) {
            used -= GAP + last->width;
            last->width = 0;
        } else if (widest && widest->width > NARROWEST_TEXT) {
            widest->width--;
            used--;
        } else {
            return;
        }
    }
}

static void print_row(const struct table *table, const struct table_cell *cells,
                      const struct terminal *terminal)
{
    size_t owed = 0; /* Spaces are printed only when something follows them. */
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (!column->width)
            continue;
        size_t used = text_width(cells[i].text);
        owed += GAP;
        if (column->alignment == ALIGN_NUMBER)
            owed += column->width - used;
        if (used) {
            fprintf(terminal->out, "%*s", (int)owed, "");
            owed = 0;
            if (cells[i].style)
                terminal_style(terminal, cells[i].style);
            used = text_print_fitted(terminal->out, cells[i].text,
                                     terminal->width == SIZE_MAX ? SIZE_MAX : column->width);
            if (cells[i].style)
                terminal_style(terminal, STYLE_PLAIN);
        }
        if (column->alignment == ALIGN_TEXT && used < column->width)
            owed += column->width - used;
    }
    fputc('\n', terminal->out);
}

void table_print(struct table *table, const struct terminal *terminal)
{
    fit(table, terminal->width);
    struct table_cell headings[TABLE_MAX_COLUMNS];
    bool headed = false;
    for (size_t i = 0; i < table->column_count; i++) {
        headings[i] = (struct table_cell){ (char *)(table->columns[i].heading ?: ""), STYLE_DIM };
        headed |= table->columns[i].heading && table->cells.count;
    }
    if (headed)
        print_row(table, headings, terminal);
    for (size_t first = 0; first < table->cells.count; first += table->column_count)
        print_row(table, &table->cells.items[first], terminal);
    array_each(cell, &table->cells)
        free(cell->text);
    array_free(&table->cells);
}
