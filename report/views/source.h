/* source.h: a function's source text, with the cost of each line. */
#pragma once

#include "report/query/stacks.h"

#include <stdio.h>

struct source_line {
    const char *file;
    uint32_t function, line;
    struct sum sum;
};

struct source_lines {
    const struct stacks *stacks;
    ARRAY(struct source_line) list; /* Those that have a cost: by function, file and line. */
    uint32_t *starts;               /* By function: where its lines start in `list`. */
};

/* The stacks are of PER_LINE. */
void source_lines_collect(struct source_lines *lines, const struct stacks *stacks);
void source_lines_free(struct source_lines *lines);
bool source_lines_has(const struct source_lines *lines, uint32_t function);

/* A file that is not where the profile says is looked for in `folders` and the current one. */
void source_print(const struct source_lines *lines, uint32_t function, struct sum sum,
                  const word_list *folders, FILE *out);
