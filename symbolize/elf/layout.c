#include "symbolize/elf/layout.h"

struct cursor layout_read(struct image *image, uint64_t address, uint64_t size)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        uint64_t skipped = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && skipped < segment.p_filesz && size <= segment.p_filesz - skipped)
            return copy_fill(&image->file, copy_part(&image->file, segment.p_offset + skipped, size));
    }
    return (struct cursor){ 0 };
}

struct code_range layout_find_code(const struct symbol_module *module)
{
    struct image *image = module->kind == SYMBOL_VDSO ? image_of_vdso() : image_open(module->path);
    struct code_range range = { 0 };
    GElf_Phdr segment;
    for (int i = 0; image_is_module(image, module) && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        if (!range.end) {
            uint64_t lead = segment.p_offset % (segment.p_align ?: 1);
            range = (struct code_range){ .start = segment.p_vaddr - lead, .offset = segment.p_offset - lead };
        }
        range.end = segment.p_vaddr + segment.p_memsz;
    }
    image_close(image);
    return range;
}
