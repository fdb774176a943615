/* annotate.h: the two listings of `ringprof annotate`. */
#pragma once

#include "report/query/assembly.h"
#include "report/text/terminal.h"

struct source_line {
    const char *file;
    uint32_t function, line;
    struct sum sum;
};

typedef ARRAY(struct source_line) line_list;

/* The function's lines that have a cost, in order. `sums` are stacks_sum_lines(). The caller frees the list.
 */
line_list source_find_lines(const struct profile *profile, const struct sum *sums, uint32_t function);

void source_show(const struct stacks *stacks, const line_list *lines, const struct terminal *terminal);

/* `list` is not empty. */
void assembly_show(const struct stacks *stacks, uint32_t function, const annotated_list *list,
                   const struct terminal *terminal);
