#include "symbolize/elf/exports.h"

#include "symbolize/elf/segments.h"

static void read_tables(struct exports *exports)
{
    if (!exports->is_read && image_symbols(exports->binary, ".dynsym", &exports->table))
        exports->hashes = image_bytes(exports->binary, ".gnu.hash");
    exports->is_read = true;
}

uint64_t exports_find(struct exports *exports, const char *name)
{
    read_tables(exports);
    const struct symbol_table *table = &exports->table;
    struct gnu_hash hash = gnu_hash_read(exports->hashes);
    size_t first = 0, end = table->count;
    if (hash.bucket_count) {
        cursor_skip(&hash.buckets, elf_gnu_hash(name) % hash.bucket_count * sizeof(uint32_t));
        first = cursor_fixed(&hash.buckets, sizeof(uint32_t));
        end = gnu_hash_chain_end(hash, first);
    }
    uint64_t address = 0;
    for (size_t i = first; i < end && i < table->count; i++) {
        const Elf64_Sym *entry = &table->entries[i];
        if (entry->st_shndx == SHN_UNDEF || strcmp(symbol_table_name(table, entry), name) != 0)
            continue;
        if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || (address && address != entry->st_value))
            return EXPORT_UNDECIDED;
        address = entry->st_value;
    }
    return address;
}

const char *exports_next_library(struct exports *exports, struct cursor *entries)
{
    read_tables(exports);
    if (!entries->at)
        *entries = dynamic_entries(&exports->binary->file);
    uint64_t offset = dynamic_next(entries, DT_NEEDED);
    return offset && offset < exports->table.names_size ? exports->table.names + offset : NULL;
}
