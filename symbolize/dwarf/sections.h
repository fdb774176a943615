/* sections.h: one file's DWARF sections, read and inflated only where they are needed. By itself libdw would
 * map or inflate all of them. It is shown zeros for what has not been asked for here. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/elf/image.h"

struct contents {
    struct cursor bytes; /* In the image, or in `plain` if the section is compressed. */
    struct copy plain;
    size_t index;              /* Of its section. */
    struct inflater *inflater; /* NULL once all is inflated. */
};

enum section_kind {
    SECTION_INFO,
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
    SECTION_CU_INDEX,
    SECTION_COUNT,
};

struct sections {
    struct image *image;
    Elf *view; /* Not NULL: they are parts of the image's, which another has read and owns. */
    Dwarf *dwarf;
    struct contents all[SECTION_COUNT];
    uint64_t code_start; /* The lowest address of code. */
    uint64_t next_head;  /* The first unit whose head has not been read. */
    bool is_damaged;     /* A section could not be inflated. */
};

/* Changes the image's view of its sections, so call it once. `suffix` ends their names: "" or ".dwo".
 * False if they are damaged, or libdw finds no use for them. */
bool sections_open(struct sections *sections, struct image *image, const char *suffix);

/* For a package, which libdw is only shown in parts. */
void sections_find(struct sections *sections, struct image *image, const char *suffix);
bool sections_open_parts(struct sections *sections, const struct sections *whole,
                         const struct cursor parts[SECTION_COUNT]);

void sections_close(struct sections *sections); /* Accepts a zeroed one. */

/* In place of that, reads the whole of any one section. */
struct cursor sections_open_one(struct sections *sections, struct image *image, struct section *section);

/* Up to `size` bytes from `offset` on. None once there is damage. */
struct cursor sections_read(struct sections *sections, enum section_kind kind, uint64_t offset,
                            uint64_t size);

/* The unit at `offset`, from its length on. */
struct cursor sections_read_unit(struct sections *sections, enum section_kind kind, uint64_t offset);

/* To find a unit, libdw looks at the start of each one before it. Reads those, up to the one at `offset`. */
void sections_read_heads(struct sections *sections, uint64_t offset);

const char *sections_read_string(struct sections *sections, enum section_kind kind, uint64_t offset);

/* Reads a string that libdw has pointed to, if it is in this file's tables of strings. */
void sections_read_string_at(struct sections *sections, const char *text);
