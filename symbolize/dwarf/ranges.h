/* ranges.h: the addresses that an entry's code takes. libdw's reader needs whole sections, and would map a
 * unit's .dwo file itself. */
#pragma once

#include "symbolize/dwarf/files.h"
#include "symbolize/support/spans.h"

/* What one unit's entries count from. */
struct ranges {
    struct sections *own;
    struct sections *split; /* Set it when the entries are those of the unit's .dwo file. */
    uint64_t low_address, address_table, list_table;
    Dwarf_Half version;
    uint8_t offset_size;
};

/* `top` is the first entry of a unit in `own`. */
struct ranges ranges_of_unit(struct sections *own, Dwarf_Die *top);

/* False if there is no attribute, or it is no address. */
bool ranges_read_address(const struct ranges *unit, Dwarf_Attribute *attribute, Dwarf_Addr *address);

/* False if the entry has no code. */
bool ranges_add(const struct ranges *unit, Dwarf_Die *die, struct spans *spans, uint32_t item);

/* Linkers move the ranges of dropped functions to 0, from where they may reach over real code. */
static inline void ranges_add_one(const struct sections *own, struct spans *spans, uint64_t start,
                                  uint64_t end, uint32_t item)
{
    if (start >= own->code_start)
        spans_add(spans, start, end, item);
}
