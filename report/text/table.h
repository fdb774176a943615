/* table.h: columns of clean text that line up, and that fit the terminal. */
#pragma once

#include "common/base/array.h"
#include "report/text/terminal.h"

enum { TABLE_MAX_COLUMNS = 10 };

enum alignment { ALIGN_NUMBER, ALIGN_TEXT }; /* Only text is ever shortened. */

struct table_column {
    const char *heading; /* NULL in all: no line of headings. */
    enum alignment alignment;
    size_t width; /* Of its widest cell. A column whose cells are all empty is left out. */
};

struct table_cell {
    char *text;
    enum style style;
};

struct table {
    struct table_column columns[TABLE_MAX_COLUMNS];
    size_t column_count;
    ARRAY(struct table_cell) cells;
};

/* clang-format off */
#define NUMBERS(heading) { heading, ALIGN_NUMBER, 0 }
#define TEXTS(heading) { heading, ALIGN_TEXT, 0 }
/* clang-format on */

/* An empty table with these columns. Add its cells row by row. */
#define TABLE(...)                               \
    ((struct table){ .columns = { __VA_ARGS__ }, \
                     .column_count = COUNT_OF(((struct table_column[]){ __VA_ARGS__ })) })

void table_cell(struct table *table, enum style style, const char *text);

/* Also frees the table. */
void table_print(struct table *table, const struct terminal *terminal);
