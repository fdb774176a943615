/* sites.c: what DWARF's call sites say was called. */
#include <dwarf.h>

#include "symbolize/dwarf/units.h"

enum { MOST_JUMP_BYTES = 6 };

struct site_search {
    const struct ranges *ranges;
    uint64_t end;
    bool is_jump;
    Dwarf_Die site;
    uint64_t distance; /* From where the nearest so far says it is. */
    void *last;
};

/* A site gives where its instruction ends, except that clang gives where a jump starts. */
static void find_site(struct site_search *search, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && die.addr > search->last;
         end = dwarf_siblingof(&die, &die)) {
        search->last = die.addr;
        int tag = dwarf_tag(&die);
        if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) {
            if (depth < MAX_DEPTH)
                find_site(search, &die, depth + 1);
            continue;
        }
        Dwarf_Attribute found;
        Dwarf_Addr address;
        int name = tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc;
        bool fits = ranges_read_address(search->ranges, dwarf_attr(&die, name, &found), &address)
                        ? address == search->end
                        : search->is_jump &&
                              ranges_read_address(search->ranges, dwarf_attr(&die, DW_AT_call_pc, &found),
                                                  &address) &&
                              address < search->end;
        if (fits && search->end - address < search->distance) {
            search->site = die;
            search->distance = search->end - address;
        }
    }
}

struct debug_callee debug_find_callee(struct debug *debug, uint64_t address, bool is_jump)
{
    struct unit *unit = debug_unit_of(debug, address);
    const struct span *span =
        unit && debug_open_unit(debug, unit) ? debug_first_body(debug, unit, address) : NULL;
    if (!span)
        return (struct debug_callee){ 0 };
    struct site_search search = { &unit->ranges, address + 1, is_jump, .distance = MOST_JUMP_BYTES + 1 };
    find_site(&search, &debug->bodies.items[span->item].die, 0);
    Dwarf_Attribute found;
    Dwarf_Die origin;
    if (!search.site.addr || !attribute_follow(&debug->files,
                                               dwarf_attr(&search.site, DW_AT_call_origin, &found)
                                                   ?: dwarf_attr(&search.site, DW_AT_abstract_origin, &found),
                                               &origin))
        return (struct debug_callee){ 0 };
    return (struct debug_callee){ functions_linkage(&debug->functions, &origin),
                                  !dwarf_hasattr(&origin, DW_AT_declaration) };
}
