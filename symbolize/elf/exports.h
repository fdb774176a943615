/* exports.h: the functions that a module offers to others, by name. Set `binary` and zero the rest. */
#pragma once

#include "symbolize/elf/image.h"

struct exports {
    struct image *binary;
    struct symbol_table table;
    struct cursor hashes;
    bool is_read;
};

/* The loader chooses the code: there are several versions, or a resolver. */
#define EXPORT_UNDECIDED UINT64_MAX

/* The function's address. 0: the module has none of that name. */
uint64_t exports_find(struct exports *exports, const char *name);

/* Steps through the names of the libraries that it asks for. `entries` starts zeroed. NULL: no more. */
const char *exports_next_library(struct exports *exports, struct cursor *entries);
