#include "symbolize/dwarf/package.h"

#include <dwarf.h>

enum { HEADER_BYTES = 16, ID_BYTES = 8, CELL_BYTES = 4 };

static uint64_t index_number(struct sections *package, uint64_t offset, size_t size)
{
    struct cursor in = sections_read(package, SECTION_CU_INDEX, offset, size);
    return cursor_fixed(&in, size);
}

/* From 1. 0: there is none. */
static uint64_t find_row(struct sections *package, uint64_t slots, uint64_t id)
{
    if (slots * ID_BYTES > cursor_left(&package->all[SECTION_CU_INDEX].bytes))
        return 0;
    for (uint64_t tries = 0; tries < slots; tries++) {
        uint64_t slot = (id + tries * (id >> 32 | 1)) & (slots - 1);
        uint64_t row = index_number(package, HEADER_BYTES + slots * ID_BYTES + slot * CELL_BYTES, CELL_BYTES);
        if (!row || index_number(package, HEADER_BYTES + slot * ID_BYTES, ID_BYTES) == id)
            return row;
    }
    return 0;
}

/* GNU's index for DWARF 4 is version 2, and has macros where version 5 has ranges. */
static enum section_kind kind_of_column(uint64_t column, uint64_t version)
{
    return column == DW_SECT_INFO                       ? SECTION_INFO
           : column == DW_SECT_ABBREV                   ? SECTION_ABBREV
           : column == DW_SECT_STR_OFFSETS              ? SECTION_STR_OFFSETS
           : column == DW_SECT_RNGLISTS && version == 5 ? SECTION_RNGLISTS
                                                        : SECTION_COUNT;
}

bool package_open_unit(struct sections *package, uint64_t id, struct sections *unit)
{
    struct cursor header = sections_read(package, SECTION_CU_INDEX, 0, HEADER_BYTES);
    uint64_t version = cursor_fixed(&header, 4), columns = cursor_fixed(&header, 4);
    uint64_t rows = cursor_fixed(&header, 4), slots = cursor_fixed(&header, 4);
    uint64_t row =
        (version == 2 || version == 5) && columns <= DW_SECT_RNGLISTS ? find_row(package, slots, id) : 0;
    if (!row)
        return false;
    /* A row of the sections' kinds, and one of offsets for each unit. Then come those of their sizes. */
    uint64_t table = HEADER_BYTES + slots * (ID_BYTES + CELL_BYTES), row_bytes = columns * CELL_BYTES;
    struct cursor parts[SECTION_COUNT] = { [SECTION_STR] = package->all[SECTION_STR].bytes };
    for (uint64_t cell = table; cell < table + row_bytes; cell += CELL_BYTES) {
        enum section_kind kind = kind_of_column(index_number(package, cell, CELL_BYTES), version);
        if (kind != SECTION_COUNT)
            parts[kind] =
                sections_read(package, kind, index_number(package, cell + row * row_bytes, CELL_BYTES),
                              index_number(package, cell + (rows + row) * row_bytes, CELL_BYTES));
    }
    return !package->is_damaged && !package->image->file.failed && sections_open_parts(unit, package, parts);
}
