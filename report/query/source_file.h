/* source_file.h: finds a source file that a profile names, and reads its lines. */
#pragma once

#include "report/query/query.h"

#include <stdio.h>

struct source_file {
    FILE *in;               /* NULL: the text is missing. */
    const char *doubt;      /* For a note: that it is missing, or may not be what was compiled. Or NULL. */
    uint32_t number;        /* Of the line in `text`. */
    ARRAY(uint32_t) starts; /* Of the lines that have been reached. */
    char *text;
    size_t capacity;
};

struct source_file source_file_open(struct profile *profile, const struct query *query, const char *file);
void source_file_close(struct source_file *file);

/* Returns the line, cleaned and with its tabs expanded, or NULL past the end. The caller frees the result. */
char *source_file_line(struct source_file *file, uint32_t number);
