#include "symbolize/elf/bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/base/idmap.h"

static uint64_t read_encoded(struct cursor *in, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_fixed(in, 4);
    case DW_EH_PE_udata4:
        return cursor_fixed(in, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_fixed(in, 8);
    default:
        in->failed = true;
        return 0;
    }
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    struct cursor in = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_fixed(&in, 1);
        if (*letter == 'P')
            read_encoded(&in, cursor_fixed(&in, 1));
        else if (*letter == 'L')
            cursor_skip(&in, 1);
    }
    return DW_EH_PE_absptr;
}

void bounds_read(struct image *binary, struct spans *bounds)
{
    struct section section;
    Elf_Data *data =
        image_find_section(binary, ".eh_frame", &section) ? image_data(binary, section.handle) : NULL;
    if (!data || !data->d_buf)
        return;
    const unsigned char *identity = (const unsigned char *)elf_getident(binary->elf, NULL);
    struct idmap encodings = { 0 }; /* By the offset of each common entry, plus one. */
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next;
         dwarf_next_cfi(identity, data, true, offset, &next, &entry) == 0 && next > offset; offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            *idmap_at(&encodings, 0, offset) = address_encoding(&entry.cie) + 1;
            continue;
        }
        uint8_t encoding = idmap_get(&encodings, 0, entry.fde.CIE_pointer) - 1;
        struct cursor in = { .at = entry.fde.start, .end = entry.fde.end };
        uint64_t start = read_encoded(&in, encoding), size = read_encoded(&in, encoding);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += section.header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf);
        if (!in.failed)
            spans_add(bounds, start, start + size, 0);
    }
    idmap_free(&encodings);
}
