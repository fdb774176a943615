/* symbols.h: what a module says about an address without DWARF: symbol tables, the PLT and unwind tables. */
#pragma once

#include "common/base/intern.h"
#include "symbolize/elf/machine.h"

struct symbols;

/* Either image may be NULL. They and `strings`, which receives all names, must outlive the result. */
struct symbols *symbols_create(struct image *binary, struct image *debug, struct intern *strings);
void symbols_destroy(struct symbols *symbols); /* Accepts NULL. */

/* An address outside every symbol gets no name, only the start of its function if that is known. */
struct symbol_frame symbols_find(struct symbols *symbols, uint64_t address);

/* Of the function, or the piece of one, that has the address. Zeroed if they are not known. */
struct span symbols_bounds(struct symbols *symbols, uint64_t address);

/* Where the nearest symbol that holds the address starts, or 0. */
uint64_t symbols_start(struct symbols *symbols, uint64_t address);

struct alias {
    struct symbol_frame frame;
    uint64_t address;
    bool is_nickname; /* It is weak, or names a version. */
};

typedef ARRAY(struct alias) alias_list;

/* These append the symbols with a size that start there, and those that are little more than a jump to there.
 */
void symbols_list_aliases(struct symbols *symbols, uint64_t start, alias_list *list);
void symbols_list_thunks(struct symbols *symbols, uint64_t start, alias_list *list);

struct machine *symbols_machine(struct symbols *symbols);

/* The code of one symbol with a size, or else of one entry of the unwind tables. All 0: there is neither. */
struct extent {
    uint64_t start, end;
    const char *suffix; /* Such as ".cold", or NULL. */
};

struct extent symbols_extent(struct symbols *symbols, uint64_t address);

/* The length of a name without its version and the suffixes that compilers give to a function's pieces. */
size_t symbols_plain_length(const char *name);
