/* perfmap.h: the names that a JIT compiler appends to /tmp/perf-PID.map, as "START SIZE NAME" lines. */
#pragma once

#include "symbolize/symbolize.h"

#include <stdio.h>

/* Zeroed at first. The caller frees `text`. */
struct perfmap_line {
    uint64_t start, end;
    const char *name; /* Empty if the line makes no sense. */
    char *text;
    size_t capacity;
};

/* Returns the line's size: 0 at the end, or if it is still being written. */
size_t perfmap_next_line(FILE *file, struct perfmap_line *line);

struct perfmap;

/* Owns `fd`, which may be -1. The file need not exist yet. `path` must outlive the result. */
struct perfmap *perfmap_create(const char *path, int fd);
void perfmap_destroy(struct perfmap *map); /* Accepts NULL. */

/* Reads the lines that are new. False if there is no file that can be trusted. */
bool perfmap_update(struct perfmap *map);

const char *perfmap_find(struct perfmap *map, uint64_t address); /* NULL: no name. */
