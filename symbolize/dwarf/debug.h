/* debug.h: inlined chains, files and lines from DWARF. Reads only the units and functions that are hit. */
#pragma once

#include "common/base/intern.h"
#include "symbolize/elf/image.h"

struct debug;
typedef ARRAY(struct symbol_frame) symbol_frames;

/* `shared` is the dwz file, or NULL. All three must outlive the result. */
struct debug *debug_create(struct image *image, struct image *shared, struct intern *strings);
void debug_destroy(struct debug *debug); /* Accepts NULL. */

enum debug_damage { DAMAGE_NONE, DAMAGE_IN_UNIT, DAMAGE_IN_FILE };

/* Appends at least one frame, innermost first; ignore them after DAMAGE_IN_FILE. `symbol` is what the
 * symbol table says of the address. */
enum debug_damage debug_find(struct debug *debug, uint64_t address, const struct symbol_frame *symbol,
                             symbol_frames *frames);
