/* functions.h: the function that a DWARF entry stands for, and the files that entries refer to. */
#pragma once

#include "symbolize/dwarf/files.h"
#include "symbolize/dwarf/lines.h"

struct function {
    const char *name; /* NULL: it has none. */
    const char *file;
    uint32_t line;
    uint8_t signature;   /* enum symbol_signature */
    bool prefers_symbol; /* The symbol table, where it has the function, knows a better name. */
};

typedef ARRAY(Dwarf_Die) entry_list;

/* Set the first two fields and zero the others. */
struct functions {
    struct dwarf_files *files;
    struct intern *strings;

    ARRAY(struct function) known;
    ARRAY(struct lines *) tables;
    ARRAY(entry_list) child_lists;
    struct idmap known_ids, table_ids, child_list_ids;
};

void functions_free(struct functions *functions);

/* `die` is a subprogram or an inlined subroutine. */
struct function functions_describe(struct functions *functions, Dwarf_Die *die);

/* Its mangled name if it has one, or else the one that it is declared by, or NULL. */
const char *functions_linkage(struct functions *functions, Dwarf_Die *die);

struct lines *functions_lines(struct functions *functions, Dwarf_CU *unit);

/* A unit in a .dwo file uses the table that functions_lines() has given for its skeleton. */
void functions_share_lines(struct functions *functions, Dwarf_CU *split, Dwarf_CU *skeleton);

/* The file that an attribute such as DW_AT_call_file names. NULL if there is none, or no attribute. */
const char *functions_file(struct functions *functions, Dwarf_Attribute *attribute);
