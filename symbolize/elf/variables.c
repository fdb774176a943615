#include "symbolize/elf/variables.h"

#include "symbolize/elf/symbols.h"

enum { LARGEST_LOCK = 64 };

static bool read_table(struct variables *variables, struct image *image, const char *name)
{
    struct symbol_table table;
    if (!image_symbols(image, name, &table))
        return false;
    for (const Elf64_Sym *entry = table.entries; entry < table.entries + table.count; entry++) {
        if (ELF64_ST_TYPE(entry->st_info) != STT_OBJECT || entry->st_shndx == SHN_UNDEF)
            continue;
        spans_add(&variables->spans, entry->st_value, entry->st_value + entry->st_size,
                  variables->names.count);
        array_push(&variables->names, symbol_table_name(&table, entry));
    }
    return true;
}

struct symbol_frame variables_find(struct variables *variables, struct image *binary, struct image *debug,
                                   struct intern *strings, uint64_t address)
{
    if (!variables->is_read && !read_table(variables, debug, ".symtab") &&
        !read_table(variables, binary, ".symtab"))
        read_table(variables, binary, ".dynsym");
    variables->is_read = true;
    const struct span *span = spans_first(&variables->spans, address & ~SYMBOL_VARIABLE);
    if (!span)
        return (struct symbol_frame){ 0 };
    const char *name = variables->names.items[span->item];
    return (struct symbol_frame){
        .name = intern_text(strings, intern_add_bytes(strings, name, symbols_plain_length(name))),
        .function_address = span->end - span->start > LARGEST_LOCK ? span->start : 0,
    };
}

void variables_free(struct variables *variables)
{
    spans_free(&variables->spans);
    array_free(&variables->names);
}
