/* folded.h: functions that share one copy of their code, because the linker or the compiler found them equal.
 * The aliases of one function are not that. */
#pragma once

#include "symbolize/dwarf/debug.h"
#include "symbolize/elf/symbols.h"

struct shared_code {
    const char *name; /* For all of them. */
    uint64_t start;
    alias_list functions;
    bool has_thunks;
};

/* Set the first four fields and zero the others. */
struct folded {
    struct symbols *symbols;
    struct image *image; /* The one with the most sections. */
    struct intern *strings;
    struct debug *debug; /* May be NULL. */

    ARRAY(struct shared_code) all;
    struct idmap ids; /* By a function's start: 1 if its code is its own, or else 2 more than the index. */
    bool knows_linker, linker_folds, is_golds;
};

void folded_free(struct folded *folded);

/* NULL if the code at the address is one function's. The result lasts until the next call. */
const struct shared_code *folded_find(struct folded *folded, uint64_t address);

/* The function that has this name in a table of symbols or in DWARF, or NULL if not just one has. */
const struct alias *folded_function(const struct shared_code *sharing, const char *name);

/* Appends the frames at the address as they are when that function runs. */
void folded_add_frames(struct folded *folded, const struct alias *function, uint64_t address,
                       symbol_frames *frames);
