/* debug.h: inlined chains, files and lines from DWARF. Reads only the units and functions that are hit. */
#pragma once

#include "common/base/intern.h"
#include "symbolize/elf/image.h"

struct debug;
typedef ARRAY(struct symbol_frame) symbol_frames;

/* `shared` is the dwz file and `package` the .dwp file, or NULL. All must outlive the result. */
struct debug *debug_create(struct image *image, struct image *shared, struct image *package,
                           struct intern *strings);
void debug_destroy(struct debug *debug); /* Accepts NULL. */

enum debug_damage { DAMAGE_NONE, DAMAGE_IN_UNIT, DAMAGE_IN_FILE };

/* Appends at least one frame, innermost first; ignore them after DAMAGE_IN_FILE. `symbol` is what the
 * symbol table says of the address. */
enum debug_damage debug_find(struct debug *debug, uint64_t address, const struct symbol_frame *symbol,
                             symbol_frames *frames);

/* The rest is for functions that were folded into the code at `address`. They are in its unit or, if the
 * linker may have done it, `anywhere`. */

/* Whether the next can answer: the address is in a unit, and there are not too many to search. */
bool debug_can_define(struct debug *debug, uint64_t address, bool anywhere);
bool debug_defines(struct debug *debug, uint64_t address, const char *symbol, bool anywhere);

/* As debug_find(), for the function of that symbol. False if its definition is not found. */
bool debug_find_as(struct debug *debug, uint64_t address, const struct symbol_frame *symbol, bool anywhere,
                   symbol_frames *frames);

/* Appends each function whose entry says that it starts there. Only their names are set, and none twice. */
void debug_list_bodies(struct debug *debug, uint64_t start, bool anywhere, symbol_frames *functions);

/* Whether no function has the code at `other`, and no unit but that of `address`. */
bool debug_lacks_code(struct debug *debug, uint64_t address, uint64_t other);

struct debug_callee {
    const char *name; /* As functions_linkage() gives it. NULL: not known. */
    bool is_in_unit;  /* It is defined in the caller's. */
};

/* What the call or the jump whose last byte is at `address` names in the source. */
struct debug_callee debug_find_callee(struct debug *debug, uint64_t address, bool is_jump);
