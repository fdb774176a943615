/* symbols.h: what a module says about an address without DWARF: symbol tables, the PLT and unwind tables. */
#pragma once

#include "common/base/intern.h"
#include "symbolize/elf/image.h"

struct symbols;

/* Either image may be NULL. They and `strings`, which receives all names, must outlive the result. */
struct symbols *symbols_create(struct image *binary, struct image *debug, struct intern *strings);
void symbols_destroy(struct symbols *symbols); /* Accepts NULL. */

/* An address outside every symbol gets no name, only the start of its function if that is known. */
struct symbol_frame symbols_find(struct symbols *symbols, uint64_t address);

/* The code of one symbol with a size, or else of one entry of the unwind tables. All 0: there is neither. */
struct extent {
    uint64_t start, end;
    const char *suffix; /* Such as ".cold", or NULL. */
};

struct extent symbols_extent(struct symbols *symbols, uint64_t address);

/* The length of a name without its version and the suffixes that compilers give to a function's pieces. */
size_t symbols_plain_length(const char *name);
