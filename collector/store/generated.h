/* generated.h: the locations in one process's generated code. One address may hold several functions in turn,
 * so a location remembers when it was first met, and its address has a version in its top bits. */
#pragma once

#include "collector/processes/process.h"
#include "symbolize/jitcode.h"

/* A module's code that is mapped a second time, as V8's built-in functions are. */
struct code_copy {
    uint64_t start, end, bias;
    uint32_t module;
};

struct unnamed {
    uint32_t location;
    uint64_t time_ns;
};

struct generated {
    struct jitcode *code; /* NULL: a perf map names it all at the end, if there is one. */
    uint32_t era;         /* Raise it when code may have been replaced unseen. */
    uint64_t met, missed; /* Counts frames, and those that `code` did not have. For anyone to clear. */
    ARRAY(struct code_copy) copies;
    ARRAY(struct unnamed) unnamed;
};

struct generated *generated_of(struct jit_owner *owner); /* Made if need be. */

/* At the owner's `time_ns`. */
uint32_t generated_locate(struct jit_owner *owner, uint64_t address);

/* Names the locations that `code` has by now, and returns how many. */
size_t generated_name(struct generated *generated);

void generated_free(struct jit_owner *owner);
