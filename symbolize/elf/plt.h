/* plt.h: the stubs through which a module calls other modules. They have no symbols of their own. */
#pragma once

#include "common/base/idmap.h"
#include "symbolize/elf/image.h"

struct plt {
    struct image *binary;
    ARRAY(struct section) sections;
    ARRAY(GElf_Rela) relocations; /* Read at the first address in a stub. */
    struct idmap slots;           /* A slot's address gives its relocation, from 1. */
    size_t symbol_section;
};

/* What a stub calls: a function by name, or else the one that the code at `resolver` picks. Neither for the
 * code that all stubs share. */
struct plt_target {
    const char *name;
    uint64_t resolver;
    uint64_t definition; /* Not 0: the module itself has the function of that name. */
};

void plt_init(struct plt *plt, struct image *binary);
void plt_free(struct plt *plt);

/* False if the address is not in the PLT. */
bool plt_find(struct plt *plt, uint64_t address, struct plt_target *target);

/* The same for a pointer that the loader sets to a function. */
bool plt_find_slot(struct plt *plt, uint64_t address, struct plt_target *target);

/* Where a function leads that is nothing but a jump. 0 for any other. */
uint64_t plt_jump_target(struct image *image, const Elf64_Sym *function);
