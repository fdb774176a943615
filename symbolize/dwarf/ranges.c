#include "symbolize/dwarf/ranges.h"

#include <dwarf.h>

enum { ADDRESS_BYTES = 8, WINDOW_BYTES = 256, ENTRY_MAX_BYTES = 21 };

static uint64_t number_at(struct sections *sections, enum section_kind kind, uint64_t offset, size_t size)
{
    struct cursor in = sections_read(sections, kind, offset, size);
    return cursor_fixed(&in, size);
}

static uint64_t indexed_address(const struct ranges *unit, uint64_t index)
{
    return number_at(unit->own, SECTION_ADDR, unit->address_table + index * ADDRESS_BYTES, ADDRESS_BYTES);
}

bool ranges_read_address(const struct ranges *unit, Dwarf_Attribute *attribute, Dwarf_Addr *address)
{
    unsigned form = attribute ? attribute->form : 0;
    if (form != DW_FORM_addrx && form != DW_FORM_GNU_addr_index &&
        (form < DW_FORM_addrx1 || form > DW_FORM_addrx4))
        return form == DW_FORM_addr && dwarf_formaddr(attribute, address) == 0;
    *address = indexed_address(unit, attribute_number(attribute));
    return true;
}

struct ranges ranges_of_unit(struct sections *own, Dwarf_Die *top)
{
    struct ranges unit = { .own = own };
    dwarf_cu_info(top->cu, &unit.version, NULL, NULL, NULL, NULL, NULL, &unit.offset_size);
    Dwarf_Attribute found;
    unit.address_table =
        attribute_number(dwarf_attr(top, unit.version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, &found));
    unit.list_table = attribute_number(
        dwarf_attr(top, unit.version < 5 ? DW_AT_GNU_ranges_base : DW_AT_rnglists_base, &found));
    ranges_read_address(&unit, dwarf_attr(top, DW_AT_low_pc, &found), &unit.low_address);
    return unit;
}

/* Each gives an entry's range, which is empty if it only changes the base. False at the end of the list. */
static bool read_version_4_entry(struct cursor *in, uint64_t *base, struct span *range)
{
    uint64_t start = cursor_fixed(in, ADDRESS_BYTES), end = cursor_fixed(in, ADDRESS_BYTES);
    if (start == UINT64_MAX)
        *base = end;
    else
        *range = (struct span){ .start = *base + start, .end = *base + end };
    return start || end;
}

static bool read_version_5_entry(const struct ranges *unit, struct cursor *in, uint64_t *base,
                                 struct span *range)
{
    uint64_t kind = cursor_fixed(in, 1);
    if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
        return false;
    range->start = kind == DW_RLE_offset_pair  ? *base + cursor_leb(in, false)
                   : kind < DW_RLE_offset_pair ? indexed_address(unit, cursor_leb(in, false))
                                               : cursor_fixed(in, ADDRESS_BYTES);
    if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
        *base = range->start;
    else if (kind == DW_RLE_startx_endx)
        range->end = indexed_address(unit, cursor_leb(in, false));
    else if (kind == DW_RLE_start_end)
        range->end = cursor_fixed(in, ADDRESS_BYTES);
    else
        range->end = (kind == DW_RLE_offset_pair ? *base : range->start) + cursor_leb(in, false);
    return true;
}

static void add_list(const struct ranges *unit, Dwarf_Attribute *list, struct spans *spans, uint32_t item)
{
    enum section_kind kind = unit->version < 5 ? SECTION_RANGES : SECTION_RNGLISTS;
    struct sections *sections = unit->split && unit->split->all[kind].bytes.at ? unit->split : unit->own;
    /* In a .dwo file the table follows the section's header. */
    uint64_t table = sections == unit->own ? unit->list_table : 2 * unit->offset_size + 4U;
    uint64_t offset = attribute_number(list), base = unit->low_address;
    if (list->form == DW_FORM_rnglistx)
        offset = table + number_at(sections, kind, table + offset * unit->offset_size, unit->offset_size);
    else if (unit->split && unit->version < 5)
        offset += table;
    for (struct cursor in = sections_read(sections, kind, offset, WINDOW_BYTES);;) {
        if (in.at && cursor_left(&in) < ENTRY_MAX_BYTES)
            in = sections_read(sections, kind, in.at - sections->all[kind].bytes.at, WINDOW_BYTES);
        struct span range = { 0 };
        bool goes_on = unit->version < 5 ? read_version_4_entry(&in, &base, &range)
                                         : read_version_5_entry(unit, &in, &base, &range);
        if (!goes_on || in.failed)
            return;
        ranges_add_one(unit->own, spans, range.start, range.end, item);
    }
}

bool ranges_add(const struct ranges *unit, Dwarf_Die *die, struct spans *spans, uint32_t item)
{
    size_t before = spans->all.count;
    Dwarf_Attribute found;
    Dwarf_Addr start, end;
    if (ranges_read_address(unit, dwarf_attr(die, DW_AT_low_pc, &found), &start) &&
        dwarf_attr(die, DW_AT_high_pc, &found))
        ranges_add_one(unit->own, spans, start,
                       ranges_read_address(unit, &found, &end) ? end : start + attribute_number(&found),
                       item);
    else if (dwarf_attr(die, DW_AT_ranges, &found))
        add_list(unit, &found, spans, item);
    return spans->all.count > before;
}
