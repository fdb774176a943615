#include "report/query/rows.h"

static int largest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(b->value, a->value) ?: COMPARE(b->second, a->second) ?: strcmp(a->name, b->name) ?: COMPARE(a->id, b->id);
}

void rows_rank(row_list *rows, size_t limit)
{
    array_sort(rows, largest_first);
    if (!limit || rows->count <= limit)
        return;
    struct row other = { .name = "[other]" };
    while (rows->count > limit)
        other.value += rows->items[--rows->count].value;
    array_push(rows, other);
}

static int by_id(const void *left, const void *right)
{
    return COMPARE(((const struct row *)left)->id - 1, ((const struct row *)right)->id - 1);
}

void rows_sort_by_id(row_list *rows)
{
    array_sort(rows, by_id);
}

row_list rows_of_functions(const struct stacks *stacks)
{
    struct sum *sums = stacks_sum_functions(stacks);
    row_list rows = { 0 };
    for (uint32_t id = 1; id < stacks->profile->functions.count; id++)
        if (sums[id].self)
            array_push(&rows, (struct row){ function_name(stacks->profile, id), id, sums[id].self, 0 });
    free(sums);
    return rows;
}
