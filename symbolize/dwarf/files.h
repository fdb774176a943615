/* files.h: the files that hold a module's DWARF, and the ways from an entry to what has not been read yet. */
#pragma once

#include "symbolize/dwarf/sections.h"

struct dwarf_files {
    struct sections own, shared; /* The second is the dwz file's, and zeroed if there is none. */
    struct sections package;     /* The .dwp file's, likewise. */
};

/* Reads the split part of the unit that `top` starts, from the package or its .dwo file, and moves `top` into
 * it. NULL if the unit is not split, or if that `is_missing`, damaged or another build's. */
struct sections *files_open_split(struct dwarf_files *files, Dwarf_Die *top, bool *is_missing);
void files_close_split(struct sections *split); /* Accepts NULL. */

/* Reads the rest of the unit that has the entry. */
void files_read_unit(struct dwarf_files *files, Dwarf_Die *die);

/* These accept a NULL attribute, and then give 0, NULL or false. */
uint64_t attribute_number(Dwarf_Attribute *attribute);
const char *attribute_string(struct dwarf_files *files, Dwarf_Attribute *attribute);
bool attribute_follow(struct dwarf_files *files, Dwarf_Attribute *link, Dwarf_Die *target);
