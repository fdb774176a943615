/* rows.h: the named amounts that most views list, and what -n does to them. */
#pragma once

#include "report/query/stacks.h"

struct row {
    const char *name;
    uint32_t id; /* Of a function, a thread or the like. 0 for "[other]". */
    int64_t value;
    int64_t second; /* Orders the rows whose values are equal. */
};

typedef ARRAY(struct row) row_list;

/* Sorts the largest first, ties by name. Rows beyond `limit` become one row "[other]" at the end. 0: no
 * limit. */
void rows_rank(row_list *rows, size_t limit);
void rows_sort_by_id(row_list *rows); /* "[other]" is last. */

/* A row for each function that has any self. The caller frees the list. */
row_list rows_of_functions(const struct stacks *stacks);

/* What -n asks for, or else `usual`. */
static inline size_t rows_limit(const struct query *query, size_t usual)
{
    return query->rows ?: usual;
}
