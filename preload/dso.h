/* dso.h: reads and changes what the loader knows of a loaded module: the functions that it defines, and
 * the GOT entries through which it reaches those of others. Call inside dl_iterate_phdr(), so that modules
 * stay. */
#pragma once

#include "common/unwind/reader.h"

struct dso {
    struct segments segments;
    uintptr_t start, end;
    const char *path;
    bool is_unsealed; /* The loader has left its RELRO pages writable, and so must we. */

    ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const char *version_names;
    const uint32_t *gnu_hash, *old_hash;
    struct {
        const ElfW(Rela) * items;
        size_t count;
    } relocations[2]; /* Of data, and of calls. */
};

/* Fails for a module that has no symbols. */
bool dso_read(struct dso *module, const struct dl_phdr_info *info);

/* The same, but only enough to look functions up. */
bool dso_read_symbols(struct dso *module, const struct link_map *map);

enum { DSO_GLIBC_PARTS = 4 };

/* Before 2.34, the functions that we hook are spread over several libraries. */
bool dso_is_glibc(const struct dso *module);

static inline bool dso_holds(const struct dso *module, uintptr_t address)
{
    return address >= module->start && address < module->end;
}

/* The address of a plain function, in its default version if it has one. 0 if the module does not define it.
 */
uintptr_t dso_find(const struct dso *module, const char *name);

/* The same for a variable too. */
uintptr_t dso_find_any(const struct dso *module, const char *name, size_t *size);

/* What the loader would bind a reference to, or 0. `version` may be NULL, for the default one or, as in
 * libc_malloc_debug.so, the only one. */
uintptr_t dso_resolve(const struct dso *module, const char *name, const char *version);

/* Steps through the functions that it defines. `*index` starts at 0. Returns NULL after the last. */
const char *dso_next_function(const struct dso *module, uint32_t *index);

/* Whether the symbols may be changed. Returns false if the system refuses. */
bool dso_unlock_symbols(const struct dso *module, bool unlocked);

/* From now on, a lookup of `name` that would have given `from` gives `to`. */
void dso_redefine(const struct dso *module, const char *name, uintptr_t from, uintptr_t to);

/* From now on, the loader finds nothing in it. */
void dso_undefine_all(const struct dso *module);

struct got_entry {
    const char *name;
    uintptr_t value;
    bool is_call; /* If it is bound lazily, its value lies in its own module until the first call. */
};

/* Stores what `choose` returns in each GOT entry, or other relocated word, that holds the address of a named
 * function. */
void dso_rewrite_got(const struct dso *module, uintptr_t (*choose)(struct got_entry));
