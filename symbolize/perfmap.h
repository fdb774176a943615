/* perfmap.h: the names that a JIT compiler appends to /tmp/perf-PID.map, as "START SIZE NAME" lines. */
#pragma once

#include "symbolize/symbolize.h"

struct perfmap;

/* Owns `fd`, which may be -1. The file need not exist yet. `path` must outlive the result. */
struct perfmap *perfmap_create(const char *path, int fd);
void perfmap_destroy(struct perfmap *map); /* Accepts NULL. */

/* Reads the lines that are new. False if there is no file that can be trusted. */
bool perfmap_update(struct perfmap *map);

const char *perfmap_find(struct perfmap *map, uint64_t address); /* NULL: no name. */
