/* functions.h: the name of the function that a DWARF entry stands for, and the files that entries refer to.
 */
#pragma once

#include "symbolize/dwarf/lines.h"

struct function {
    const char *name; /* NULL: it has none. */
    const char *file;
    uint32_t line;
    bool prefers_symbol; /* The symbol table, where it has the function, knows a better name. */
};

struct children {
    ARRAY(Dwarf_Die) entries;
};

/* Set the first four fields and zero the others. */
struct functions {
    struct sections *own, *shared;
    uint64_t code_start;
    struct intern *strings;

    ARRAY(struct function) known;
    ARRAY(struct lines *) tables;
    ARRAY(struct children) families;
    struct idmap known_ids, table_ids, family_ids;
};

void functions_free(struct functions *functions);

/* `die` is a subprogram or an inlined subroutine. */
struct function functions_describe(struct functions *functions, Dwarf_Die *die);

struct lines *functions_lines(struct functions *functions, Dwarf_CU *unit);

/* A unit in a .dwo file uses the table that functions_lines() has given for its skeleton. */
void functions_share_lines(struct functions *functions, Dwarf_CU *split, Dwarf_CU *skeleton);

/* The file that an attribute such as DW_AT_call_file names. NULL if there is none, or no attribute. */
const char *functions_file(struct functions *functions, Dwarf_Attribute *attribute);

/* 0 if `attribute` is NULL. */
static inline uint64_t attribute_number(Dwarf_Attribute *attribute)
{
    Dwarf_Word value;
    return dwarf_formudata(attribute, &value) == 0 ? value : 0;
}
