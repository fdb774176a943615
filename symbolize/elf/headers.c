#include "symbolize/elf/headers.h"

#include <dwarf.h>
#include <sys/param.h>

#include "symbolize/elf/segments.h"

enum { NAMES_INDEX = 1, STRINGS_INDEX, SYMBOLS_INDEX, MOST_SECTIONS = 16, GAP_BYTES = 64, STUB_BYTES = 16 };

struct table {
    Elf64_Shdr headers[MOST_SECTIONS];
    char names[MOST_SECTIONS * 16];
};

struct maker {
    struct copy *file;
    struct cursor dynamic;
    struct table *table;
    size_t count, names_size;
};

/* The dynamic section gives 0 for a table that is missing. */
static struct cursor bytes_from(const struct maker *maker, uint64_t address)
{
    return address ? segment_bytes(maker->file, address) : (struct cursor){ 0 };
}

static struct cursor read_at(const struct maker *maker, uint64_t address, uint64_t size)
{
    struct cursor rest = bytes_from(maker, address);
    return copy_fill(maker->file, cursor_take_up_to(&rest, size));
}

/* A section ends with its segment at the latest. */
static Elf64_Shdr *add(struct maker *maker, const char *name, uint32_t type, uint64_t address, uint64_t size)
{
    struct cursor rest = bytes_from(maker, address);
    Elf64_Shdr *header = &maker->table->headers[maker->count++];
    *header = (Elf64_Shdr){ .sh_name = maker->names_size,
                            .sh_type = rest.at ? type : SHT_NOBITS,
                            .sh_flags = SHF_ALLOC,
                            .sh_addr = address,
                            .sh_offset = rest.at ? rest.at - maker->file->bytes : 0,
                            .sh_size = MIN(size, cursor_left(&rest)),
                            .sh_addralign = 1 };
    maker->names_size = stpcpy(maker->table->names + maker->names_size, name) + 1 - maker->table->names;
    return header;
}

static uint64_t value_of(const struct maker *maker, uint64_t tag)
{
    return dynamic_value(maker->dynamic, tag);
}

static struct cursor read_relocations(const struct maker *maker, uint64_t tag, uint64_t size_tag)
{
    return read_at(maker, value_of(maker, tag), value_of(maker, size_tag));
}

/* Only the older hash table says. The newer ends with the last export, and imports may follow. */
static size_t count_symbols(const struct maker *maker)
{
    struct cursor old = read_at(maker, value_of(maker, DT_HASH), 8);
    if (cursor_left(&old))
        return cursor_fixed(&old, 8) >> 32;
    struct cursor head = read_at(maker, value_of(maker, DT_GNU_HASH), 16);
    uint64_t buckets = cursor_fixed(&head, 4), first = cursor_fixed(&head, 4), words = cursor_fixed(&head, 4);
    uint64_t size = 16 + 8 * words + 4 * buckets;
    struct gnu_hash hash = gnu_hash_read(read_at(maker, value_of(maker, DT_GNU_HASH), size));
    size_t last = 0;
    while (cursor_left(&hash.buckets)) {
        size_t symbol = cursor_fixed(&hash.buckets, 4);
        last = MAX(last, symbol);
    }
    hash.chains = read_at(maker, value_of(maker, DT_GNU_HASH) + size, 4 * (last + 1024));
    size_t count = MAX(first, gnu_hash_chain_end(hash, last));
    struct cursor tables[] = { read_relocations(maker, DT_RELA, DT_RELASZ),
                               read_relocations(maker, DT_JMPREL, DT_PLTRELSZ) };
    Elf64_Rela relocation;
    for (size_t i = 0; i < 2; i++)
        while (relocation_next(&tables[i], &relocation))
            count = MAX(count, ELF64_R_SYM(relocation.r_info) + 1);
    return count;
}

static void add_symbols(struct maker *maker)
{
    size_t count = count_symbols(maker);
    add(maker, ".dynstr", SHT_STRTAB, value_of(maker, DT_STRTAB), value_of(maker, DT_STRSZ));
    add(maker, ".dynsym", SHT_DYNSYM, value_of(maker, DT_SYMTAB), count * sizeof(Elf64_Sym))->sh_link =
        STRINGS_INDEX;
    add(maker, ".rela.dyn", SHT_RELA, value_of(maker, DT_RELA), value_of(maker, DT_RELASZ))->sh_link =
        SYMBOLS_INDEX;
    add(maker, ".rela.plt", SHT_RELA, value_of(maker, DT_JMPREL), value_of(maker, DT_PLTRELSZ))->sh_link =
        SYMBOLS_INDEX;
}

/* Nothing says where the stubs are, but a slot first points to its own, or to the code before them all. They
 * end with the last jump through a slot. */
static void add_stubs(struct maker *maker, bool is_x86_64)
{
    uint64_t start = UINT64_MAX, lowest = UINT64_MAX, highest = 0, count = 0;
    Elf64_Rela relocation;
    for (struct cursor in = read_relocations(maker, DT_JMPREL, DT_PLTRELSZ);
         relocation_next(&in, &relocation); count++) {
        struct cursor slot = read_at(maker, relocation.r_offset, 8);
        uint64_t first = cursor_fixed(&slot, 8);
        start = first ? MIN(start, first - first % STUB_BYTES) : start;
        lowest = MIN(lowest, relocation.r_offset);
        highest = MAX(highest, relocation.r_offset);
    }
    uint64_t size = (count + 2) * STUB_BYTES;
    if (is_x86_64) {
        struct cursor before = read_at(maker, start - STUB_BYTES, 2);
        start -= cursor_fixed(&before, 2) == 0x35ff ? STUB_BYTES : 0; /* The push that all stubs share. */
        struct cursor code = read_at(maker, start, 4 * size);
        size = 0;
        for (uint64_t offset = 0; cursor_left(&code) >= 6; offset++, code.at++) {
            uint64_t word = cursor_fixed(&(struct cursor){ .at = code.at, .end = code.end }, 6);
            uint64_t slot = start + offset + 6 + (int32_t)(word >> 16);
            if ((uint16_t)word == 0x25ff && slot >= lowest && slot <= highest)
                size = roundup(offset + 6, STUB_BYTES);
        }
    }
    add(maker, ".plt", SHT_PROGBITS, start, size)->sh_flags |= SHF_EXECINSTR;
}

/* The index of the unwind tables points to their start, and they end with a mark. */
static void add_unwind_tables(struct maker *maker)
{
    Elf64_Phdr index;
    if (!segment_find(maker->file, PT_GNU_EH_FRAME, &index))
        return;
    struct cursor in = read_at(maker, index.p_vaddr, 8);
    if ((uint16_t)cursor_fixed(&in, 4) == (1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8))
        add(maker, ".eh_frame", SHT_PROGBITS, index.p_vaddr + 4 + (int32_t)cursor_fixed(&in, 4), UINT64_MAX);
}

size_t headers_make_up(struct copy *file)
{
    _Static_assert(2 * GAP_BYTES + sizeof(struct table) < COPY_SPARE_BYTES, "zeros must follow the file");
    Elf64_Ehdr *header = (Elf64_Ehdr *)file->bytes;
    size_t offset = roundup(file->size + GAP_BYTES, GAP_BYTES);
    struct maker maker = { file, dynamic_entries(file), (struct table *)(file->bytes + offset), NAMES_INDEX,
                           1 };
    Elf64_Shdr *names = add(&maker, ".shstrtab", SHT_STRTAB, 0, 0);
    *names = (Elf64_Shdr){ names->sh_name, SHT_STRTAB, .sh_offset = offset + offsetof(struct table, names),
                           .sh_size = sizeof maker.table->names };
    add_symbols(&maker);
    add_stubs(&maker, header->e_machine == EM_X86_64);
    add_unwind_tables(&maker);
    Elf64_Phdr segment;
    for (size_t i = 0; maker.count < MOST_SECTIONS && segment_get(file, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            add(&maker, ".note", SHT_NOTE, segment.p_vaddr, segment.p_filesz)->sh_addralign = segment.p_align;
    header->e_shoff = offset;
    header->e_shentsize = sizeof(Elf64_Shdr);
    header->e_shnum = maker.count;
    header->e_shstrndx = NAMES_INDEX;
    return offset + sizeof(struct table);
}
