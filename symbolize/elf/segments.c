#include "symbolize/elf/segments.h"

bool segment_get(struct copy *file, size_t index, Elf64_Phdr *segment)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)copy_part(file, 0, sizeof *header).at;
    if (!header || index >= header->e_phnum)
        return false;
    const void *found = copy_part(file, header->e_phoff + index * sizeof *segment, sizeof *segment).at;
    return found && memcpy(segment, found, sizeof *segment);
}

bool segment_find(struct copy *file, uint32_t type, Elf64_Phdr *segment)
{
    for (size_t i = 0; segment_get(file, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

struct cursor segment_bytes(struct copy *file, uint64_t address)
{
    Elf64_Phdr segment;
    for (size_t i = 0; segment_get(file, i, &segment); i++) {
        uint64_t skipped = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && skipped < segment.p_filesz)
            return copy_part(file, segment.p_offset + skipped, segment.p_filesz - skipped);
    }
    return (struct cursor){ 0 };
}

struct cursor dynamic_entries(struct copy *file)
{
    Elf64_Phdr segment;
    return segment_find(file, PT_DYNAMIC, &segment)
               ? copy_fill(file, copy_part(file, segment.p_offset, segment.p_filesz))
               : (struct cursor){ 0 };
}

uint64_t dynamic_next(struct cursor *entries, uint64_t tag)
{
    for (uint64_t found; (found = cursor_fixed(entries, sizeof found)) != DT_NULL;) {
        uint64_t value = cursor_fixed(entries, sizeof value);
        if (found == tag)
            return value;
    }
    return 0;
}

struct gnu_hash gnu_hash_read(struct cursor table)
{
    struct gnu_hash hash = { .bucket_count = cursor_fixed(&table, sizeof(uint32_t)) };
    hash.first_symbol = cursor_fixed(&table, sizeof(uint32_t));
    uint32_t filter_words = cursor_fixed(&table, sizeof(uint64_t)); /* Its shift is not needed. */
    cursor_skip(&table, filter_words * sizeof(uint64_t));
    hash.buckets = cursor_take(&table, hash.bucket_count * sizeof(uint32_t));
    hash.chains = table;
    return hash;
}

size_t gnu_hash_chain_end(struct gnu_hash hash, size_t symbol)
{
    if (!symbol || symbol < hash.first_symbol)
        return 0;
    cursor_skip(&hash.chains, (symbol - hash.first_symbol) * sizeof(uint32_t));
    while (cursor_left(&hash.chains) && !(cursor_fixed(&hash.chains, sizeof(uint32_t)) & 1))
        symbol++;
    return symbol + 1;
}
