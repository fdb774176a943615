/* segments.h: what the loader reads of an ELF file. It needs neither section headers nor libelf. */
#pragma once

#include <elf.h>

#include "symbolize/support/copy.h"

/* False once `index` is past the last. */
bool segment_get(struct copy *file, size_t index, Elf64_Phdr *segment);
bool segment_find(struct copy *file, uint32_t type, Elf64_Phdr *segment);

/* From the address to the end of its segment, not yet read. */
struct cursor segment_bytes(struct copy *file, uint64_t address);

/* The value of the next entry with that tag, or 0. */
uint64_t dynamic_next(struct cursor *entries, uint64_t tag);
struct cursor dynamic_entries(struct copy *file);

static inline uint64_t dynamic_value(struct cursor entries, uint64_t tag)
{
    return dynamic_next(&entries, tag);
}

static inline bool relocation_next(struct cursor *in, Elf64_Rela *relocation)
{
    const void *found = cursor_take(in, sizeof *relocation).at;
    return found && memcpy(relocation, found, sizeof *relocation);
}

/* The index of the exported symbols. */
struct gnu_hash {
    uint32_t bucket_count, first_symbol;
    struct cursor buckets, chains;
};

struct gnu_hash gnu_hash_read(struct cursor table);

/* One past the last symbol of the chain that starts with this one. 0 if none does. */
size_t gnu_hash_chain_end(struct gnu_hash hash, size_t symbol);
