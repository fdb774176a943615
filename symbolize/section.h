/* section.h: one whole section of a module, for those who know nothing else of its files. */
#pragma once

#include "symbolize/support/types.h"

struct whole_section {
    uint8_t *bytes; /* Inflated. The caller frees them. NULL: there are none. */
    size_t size;
    uint64_t address;
};

/* `fd` is the module's file, and stays the caller's. A section of DWARF is also looked for in the separate
 * debug file, and under the name that GNU's older compression gives it. */
struct whole_section section_read_whole(const struct symbol_module *module, int fd, const char *name);
