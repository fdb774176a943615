/* modules.h: the programs and libraries that walks have met, and whether they are still there.
 * Signal-safe: it asks the loader only through loader.h. */
#pragma once

#include "preload/unwind/unwind.h"

enum module_lifetime {
    MODULE_GONE,
    MODULE_PERMANENT, /* Loaded with the program. */
    MODULE_DLOPENED,  /* By dlopen(). */
    MODULE_ICONV,     /* An iconv module, which glibc unloads without calling dlclose(). */
};

struct module {
    uint64_t frame_offset; /* An address in memory plus this is a frame. */
    uintptr_t start, end, bias;
    const ElfW(Phdr) * headers;
    const struct link_map *map;
    uint64_t identity; /* Of its name and build ID: the next library may have the same place and link map. */
    uint16_t header_count;
    uint8_t lifetime;
};

_Static_assert(sizeof(struct module) == 64, "each step finds its module with one mask");

/* Indexed by a rule's `module`. The first stands for code outside any module. */
extern struct module modules[1 << RULE_MODULE_BITS] __attribute__((visibility("hidden")));

/* Changes when what a walker remembers may have become wrong. Never 0. */
extern _Atomic uint64_t modules_generation __attribute__((visibility("hidden")));

/* While a dlclose() is under way, any module that is not permanent may have been replaced. */
bool modules_are_unloading(void);

bool modules_cover(uintptr_t address);

/* The module at `address` if it was loaded with the program, or NULL. */
const struct module *modules_permanent_at(uintptr_t address);

/* The module at `address` if it is known, or NULL. The address must be of a call under way, so
 * that its module cannot be unloaded meanwhile. */
const struct module *modules_known_at(uintptr_t address);

/* Whether `address` is still in that module. */
bool module_is_current(const struct module *module, uintptr_t address);

/* Whether a module has gone that modules_sweep() would forget. */
bool modules_need_sweep(void);

/* The rest is for use under the lock. */

void modules_set_namer(unwind_module_namer *namer);
void modules_add_permanent(const struct dl_phdr_info *info);

/* Adds the module if it is new. Returns NULL if `address` is in none. */
const struct module *modules_find(uintptr_t address);

/* Lasts until the next call. */
struct image *module_image(const struct module *module, bool may_wait);

/* Whether that image has needed a supplement that is yet to come. */
bool module_image_was_incomplete(void);

void modules_sweep(void *unused);
