/* sections.h: opens a file's DWARF for libdw, which by itself would inflate every section, and slowly. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/elf/image.h"

struct sections {
    Dwarf *dwarf;
    struct cursor aranges, line, line_str, str;
};

/* Changes the image's view of its sections, so call it once. False if the DWARF is damaged. */
bool sections_open(struct sections *sections, struct image *image);
