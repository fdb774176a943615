/* dso.h: reads and changes what the loader knows of a loaded module: the functions that it defines, and
 * the slots through which it reaches those of others. Call inside dl_iterate_phdr(), so that modules stay. */
#pragma once

#include "common/unwind/reader.h"

#pragma GCC visibility push(hidden)

struct linkage {
    struct segments segments;
    uintptr_t start, end;

    ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const uint32_t *gnu_hash, *old_hash;
    struct {
        const ElfW(Rela) * items;
        size_t count;
    } relocations[2]; /* Of data, and of calls. */
};

/* Fails for a module that has no symbols, or that the loader is still relocating. */
bool linkage_read(struct linkage *module, const struct dl_phdr_info *info);

static inline bool linkage_holds(const struct linkage *module, uintptr_t address)
{
    return address >= module->start && address < module->end;
}

/* The address that a lookup of this function gives, or 0 if the module does not define it. */
uintptr_t linkage_find(const struct linkage *module, const char *name);

/* Steps through the functions that it defines. `*index` starts at 0. Returns NULL after the last. */
const char *linkage_next_function(const struct linkage *module, uint32_t *index);

/* Whether the symbols may be changed. Returns false if the system refuses. */
bool linkage_unlock_symbols(const struct linkage *module, bool unlocked);

/* From now on, a lookup of `name` that would have given `from` gives `to`. */
void linkage_redefine(const struct linkage *module, const char *name, uintptr_t from, uintptr_t to);

struct linkage_slot {
    const char *name;
    uintptr_t value;
    bool is_call; /* If it is bound lazily, its value lies in its own module until the first call. */
};

/* Stores what `choose` returns in each slot that holds the address of a named function. */
void linkage_rewrite_slots(const struct linkage *module, uintptr_t (*choose)(struct linkage_slot, void *),
                           void *context);

#pragma GCC visibility pop
