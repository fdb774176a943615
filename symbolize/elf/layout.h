/* layout.h: a module as the loader maps it. */
#pragma once

#include "symbolize/elf/image.h"

/* The bytes at an address. Empty unless the file has them all. */
struct cursor layout_read(struct image *image, uint64_t address, uint64_t size);

/* The addresses from its first executable page to the end of its code, and where they begin in the file. */
struct code_range {
    uint64_t start, end, offset;
};

/* All 0 if that build of the module is not at its path. */
struct code_range layout_find_code(const struct symbol_module *module);
