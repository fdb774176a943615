/* sections.h: opens a file's DWARF for libdw, which by itself would inflate all of every section. That is
 * most of the cost of naming a few addresses, so the two largest are inflated only as far as they are read.
 * Damage ends in guard_give_up(). */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/elf/image.h"

struct contents {
    struct cursor bytes;
    size_t ready;                   /* How many of them may be read, while there is an inflater. */
    struct inflate_state *inflater; /* NULL once all are ready. */
    bool is_mapped;
};

enum section_kind {
    SECTION_INFO, /* Call sections_prepare_unit() before reading these two. */
    SECTION_LINE,
    SECTION_ABBREV,
    SECTION_ARANGES,
    SECTION_LINE_STR,
    SECTION_STR,
    SECTION_STR_OFFSETS,
    SECTION_ADDR,
    SECTION_RANGES,
    SECTION_RNGLISTS,
    SECTION_TYPES,
    SECTION_COUNT,
};

struct sections {
    Dwarf *dwarf;
    struct contents all[SECTION_COUNT];
};

/* Changes the image's view of its sections, so call it once. False if libdw finds no use for them. */
bool sections_open(struct sections *sections, struct image *image);
void sections_close(struct sections *sections); /* Accepts a zeroed one. */

/* Makes the section ready up to the end of the unit at `offset`, and returns its bytes from there on. */
struct cursor sections_prepare_unit(struct sections *sections, enum section_kind kind, uint64_t offset);
void sections_prepare_all(struct sections *sections, enum section_kind kind);
