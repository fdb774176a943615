/* units.h: the insides of struct debug, for the files that implement debug.h. */
#pragma once

#include "symbolize/dwarf/debug.h"
#include "symbolize/dwarf/functions.h"
#include "symbolize/dwarf/ranges.h"

enum { MAX_DEPTH = 512 };

/* A function's own code, or a copy of a function that was inlined into it. */
struct scope {
    Dwarf_Die die;
    uint32_t parent;
    bool is_described;
    struct function function;
    const char *call_file;
    uint32_t call_line;
};

struct body {
    Dwarf_Die die;
    ARRAY(struct scope) scopes; /* The function, then its inlined copies, each after its parent. */
    struct spans spans;         /* Items index `scopes`. */
};

/* How much of a unit has been searched for functions. Few are nested in types or in other functions. */
enum reach { REACH_NONE, REACH_NAMESPACES, REACH_ALL };

struct unit {
    Dwarf_Off offset;
    Dwarf_Die top; /* In the .dwo file, if there is one. */
    struct ranges ranges;
    struct lines *lines;
    enum reach reach;
    struct spans spans; /* Items index the bodies. */
    bool has_definitions, lacks_split;
};

/* A function that a unit defines, whether or not it was left any code. */
struct definition {
    Dwarf_Die die;
    uint32_t unit;
    uint32_t namesake; /* The one before it that has its name, from 1. */
};

struct debug {
    struct dwarf_files files;
    struct functions functions;
    ARRAY(struct unit) units;
    struct idmap unit_ids;
    struct spans spans; /* Items index `units`. */
    bool has_all_units;
    ARRAY(struct body) bodies;
    ARRAY(struct definition) definitions;
    struct idmap definition_ids; /* The latest, from 1, by its name's id. */
};

bool debug_open_unit(struct debug *debug, struct unit *unit);
struct unit *debug_unit_of(struct debug *debug, uint64_t address);
const struct span *debug_first_body(struct debug *debug, struct unit *unit, uint64_t address);
struct body *debug_open_body(struct debug *debug, struct unit *unit, const struct span *span);
void debug_add_chain(struct debug *debug, struct body *body, uint64_t address, struct symbol_frame frame,
                     symbol_frames *frames);
void debug_read_other_units(struct debug *debug);
