/* catalog.h: numbers the functions, files and lines that a page uses, so that it holds no others. */
#pragma once

#include "report/query/stacks.h"
#include "report/text/json.h"

struct catalog_function {
    const struct profile *profile;
    uint32_t id;
};

struct catalog_line {
    uint32_t function, file, line; /* File 0 is "". */
};

/* A zeroed catalog is empty. Numbers count from 0. */
struct catalog {
    bool by_name; /* Functions of one name are one, as in a comparison. */
    ARRAY(struct catalog_function) functions;
    ARRAY(struct catalog_line) lines;
    struct intern files, names;
    struct idmap function_numbers, line_numbers;
};

uint32_t catalog_function(struct catalog *catalog, const struct profile *profile, uint32_t function);

/* A line is one, whether or not its function was inlined. */
uint32_t catalog_line(struct catalog *catalog, const struct profile *profile, const struct frame *frame);

/* The members `functions`, `lines` and `files`. They come after all that adds to them. */
void catalog_write(struct catalog *catalog, struct json *json);

/* The member `sources`: the text around each line. */
void catalog_write_sources(const struct catalog *catalog, const struct stacks *stacks, struct json *json);

void catalog_free(struct catalog *catalog);
