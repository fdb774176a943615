#include "symbolize/elf/plt.h"

#include "symbolize/elf/segments.h"

/* What code starts with where indirect jumps are checked. */
#define X86_64_ENDBR 0xfa1e0ff3
#define AARCH64_BTI 0xd503245f

void plt_init(struct plt *plt, struct image *binary)
{
    *plt = (struct plt){ .binary = binary };
    for (struct section section = { 0 }; image_next_section(binary, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR &&
            (strncmp(section.name, ".plt", 4) == 0 || strcmp(section.name, ".iplt") == 0))
            array_push(&plt->sections, section);
}

void plt_free(struct plt *plt)
{
    array_free(&plt->sections);
    array_free(&plt->relocations);
    idmap_free(&plt->slots);
}

static void read_relocations(struct plt *plt)
{
    array_reserve(&plt->relocations, 1);
    struct copy *file = &plt->binary->file;
    struct cursor dynamic = dynamic_entries(file);
    for (struct section section = { 0 }; image_next_section(plt->binary, &section);) {
        if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC))
            continue;
        if (section.header.sh_link)
            plt->symbol_section = section.header.sh_link;
        struct cursor in = copy_part(file, section.header.sh_offset, section.header.sh_size);
        if (section.header.sh_addr == dynamic_value(dynamic, DT_RELA)) /* Nearly all are relative. */
            cursor_skip(&in, dynamic_value(dynamic, DT_RELACOUNT) * sizeof(GElf_Rela));
        GElf_Rela relocation;
        for (copy_fill(file, in); relocation_next(&in, &relocation);) {
            uint32_t type = GELF_R_TYPE(relocation.r_info);
            if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE)
                continue;
            array_push(&plt->relocations, relocation);
            *idmap_at(&plt->slots, 0, relocation.r_offset) = plt->relocations.count;
        }
    }
}

/* Linkers lay stubs out in many ways, but each has one "jmp *slot(%rip)". */
static uint32_t x86_64_relocation(const struct plt *plt, const GElf_Shdr *header, const Elf_Data *code,
                                  uint64_t offset)
{
    const uint8_t *bytes = code->d_buf;
    bool is_compact = code->d_size >= 8 && memcmp(bytes, "\xff\x25", 2) == 0 && bytes[6] == 0x66;
    uint64_t size = is_compact ? 8 : 16, start = offset - offset % size;
    for (uint64_t at = start; at + 6 <= start + size && at + 6 <= code->d_size; at++) {
        int32_t distance;
        memcpy(&distance, bytes + at + 2, sizeof distance);
        uint32_t found = memcmp(bytes + at, "\xff\x25", 2) == 0
                             ? idmap_get(&plt->slots, 0, header->sh_addr + at + 6 + distance)
                             : 0;
        if (found)
            return found;
    }
    return 0;
}

/* A stub is "adrp x16, page; ldr x17, [x16, offset]; ...", perhaps after a "bti c". */
static uint32_t aarch64_relocation(const struct plt *plt, const GElf_Shdr *header, const Elf_Data *code,
                                   uint64_t offset)
{
    for (uint64_t at = offset & ~UINT64_C(3), tries = 0; tries < 6 && at < code->d_size; tries++) {
        struct cursor in = cursor_over((const uint8_t *)code->d_buf + at, code->d_size - at);
        uint32_t first = cursor_fixed(&in, 4), second = cursor_fixed(&in, 4);
        if ((first & 0x9f00001f) == 0x90000010) {
            int64_t pages = (int32_t)((first >> 5 << 13) | (first >> 29 & 3) << 11) >> 11;
            uint64_t page = ((header->sh_addr + at) & ~UINT64_C(0xfff)) + pages * 4096;
            return idmap_get(&plt->slots, 0, page + (second >> 10 & 0xfff) * 8);
        }
        at += first == AARCH64_BTI ? 4 : -4;
    }
    return 0;
}

static struct plt_target target_of(struct plt *plt, uint32_t found)
{
    Elf *elf = plt->binary->elf;
    if (!found)
        return (struct plt_target){ 0 };
    const GElf_Rela *relocation = &plt->relocations.items[found - 1];
    if (!GELF_R_SYM(relocation->r_info))
        return (struct plt_target){ .resolver = relocation->r_addend };
    Elf_Scn *table = elf_getscn(elf, plt->symbol_section);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &header) ||
        !gelf_getsym(image_data(plt->binary, table), (int)GELF_R_SYM(relocation->r_info), &symbol) ||
        !image_data(plt->binary, elf_getscn(elf, header.sh_link)))
        return (struct plt_target){ 0 };
    return (struct plt_target){ .name = elf_strptr(elf, header.sh_link, symbol.st_name),
                                .definition = symbol.st_shndx && GELF_ST_TYPE(symbol.st_info) == STT_FUNC
                                                  ? symbol.st_value
                                                  : 0 };
}

static struct plt_target find_target(struct plt *plt, const struct section *section, uint64_t offset)
{
    if (!plt->relocations.items)
        read_relocations(plt);
    Elf *elf = plt->binary->elf;
    Elf_Data *code = image_data(plt->binary, section->handle);
    if (!code || !code->d_buf)
        return (struct plt_target){ 0 };
    uint32_t found = elf64_getehdr(elf)->e_machine == EM_AARCH64
                         ? aarch64_relocation(plt, &section->header, code, offset)
                         : x86_64_relocation(plt, &section->header, code, offset);
    return target_of(plt, found);
}

bool plt_find_slot(struct plt *plt, uint64_t address, struct plt_target *target)
{
    if (!plt->relocations.items)
        read_relocations(plt);
    *target = target_of(plt, idmap_get(&plt->slots, 0, address));
    return target->name;
}

bool plt_find(struct plt *plt, uint64_t address, struct plt_target *target)
{
    array_each(section, &plt->sections) {
        uint64_t offset = address - section->header.sh_addr;
        if (offset < section->header.sh_size) {
            *target = find_target(plt, section, offset);
            return true;
        }
    }
    return false;
}

uint64_t plt_jump_target(struct image *image, const Elf64_Sym *function)
{
    Elf_Scn *section = elf_getscn(image->elf, function->st_shndx);
    Elf_Data *data = image_data(image, section);
    if (!data)
        return 0;
    struct cursor all = cursor_over(data->d_buf, data->d_size);
    cursor_skip(&all, function->st_value - elf64_getshdr(section)->sh_addr);
    struct cursor code = cursor_take(&all, function->st_size), rest = code;
    uint32_t first = cursor_fixed(&rest, 4);
    if (first == X86_64_ENDBR || first == AARCH64_BTI)
        code = rest;
    uint64_t end = function->st_value + function->st_size;
    if (elf64_getehdr(image->elf)->e_machine == EM_AARCH64) {
        uint32_t word = cursor_left(&code) == 4 ? cursor_fixed(&code, 4) : 0;
        return word >> 26 == 5 ? end - 4 + ((int32_t)(word << 6) >> 4) : 0;
    }
    return cursor_left(&code) == 5 && cursor_fixed(&code, 1) == 0xe9 ? end + (int32_t)cursor_fixed(&code, 4)
                                                                     : 0;
}
