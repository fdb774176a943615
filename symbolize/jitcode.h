/* jitcode.h: which generated function was at an address, and since when. Times are CLOCK_MONOTONIC's. */
#pragma once

#include "symbolize/support/types.h"

#include <stdio.h>
#include <sys/types.h>

struct jitcode;

struct jitcode *jitcode_create(void);
void jitcode_destroy(struct jitcode *code); /* Accepts NULL. */

/* Reads the records of a jitdump file that are new and whole. Those that are stamped by another clock count
 * as from `since_ns`. Returns the size of the file. */
off_t jitcode_read_dump(struct jitcode *code, FILE *dump, int64_t since_ns);

/* Reads a perf map of all the code that there is now. What is new counts as from `since_ns`. */
void jitcode_read_map(struct jitcode *code, FILE *map, int64_t since_ns);

/* How many functions are known to have been put at the address by then. */
uint32_t jitcode_count(struct jitcode *code, uint64_t address, int64_t time_ns);

/* The last of those, or else the first that came later. The frame lasts until the next reading. */
bool jitcode_find(struct jitcode *code, uint64_t address, int64_t time_ns, struct symbol_frame *frame);
