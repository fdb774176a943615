#include "symbolize/dwarf/sections.h"

#include <libdeflate.h>
#include <zstd.h>

#include "symbolize/guard.h"

enum { COMPRESS_ZSTD = 2 }; /* Not in <elf.h> before glibc 2.37. */

static const char *const needed[] = {
    "info",        "abbrev", "aranges", "line",     "line_str", "str",
    "str_offsets", "addr",   "ranges",  "rnglists", "types",
};

static bool is_needed(const char *kind)
{
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (strcmp(kind, needed[i]) == 0)
            return true;
    return false;
}

static bool inflate(uint32_t method, const struct cursor *in, void *out, size_t size)
{
    if (method == COMPRESS_ZSTD)
        return ZSTD_decompress(out, size, in->at, cursor_left(in)) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool ok =
        inflater && method == ELFCOMPRESS_ZLIB &&
        libdeflate_zlib_decompress(inflater, in->at, cursor_left(in), out, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return ok;
}

static bool decompress(struct image *image, struct section *section)
{
    GElf_Chdr header;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    if (!data || !gelf_getchdr(section->handle, &header))
        return false;
    struct cursor in = cursor_over(data->d_buf, data->d_size);
    cursor_skip(&in, sizeof header);
    void *plain = malloc(header.ch_size); /* A damaged size is no reason to exit. */
    array_push(&image->buffers, plain);
    if (!plain || !inflate(header.ch_type, &in, plain, header.ch_size))
        return false;
    data->d_buf = plain;
    data->d_size = header.ch_size;
    section->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return true;
}

static const char *debug_kind(const char *name)
{
    if (strncmp(name, ".debug_", 7) == 0)
        return name + 7;
    return strncmp(name, ".zdebug_", 8) == 0 ? name + 8 : NULL;
}

static struct cursor bytes_of(const struct image *image, const char *old_name, const char *name)
{
    struct cursor bytes = image_bytes(image, name);
    return bytes.at ? bytes : image_bytes(image, old_name);
}

bool sections_open(struct sections *sections, struct image *image)
{
    for (struct section section = { 0 }; image_next_section(image, &section);) {
        const char *kind = debug_kind(section.name);
        /* libdw would follow the link to a dwz file without checking what it leads to. */
        if (kind ? !is_needed(kind) : strcmp(section.name, ".gnu_debugaltlink") == 0)
            section.header.sh_type = SHT_NOBITS;
        else if (!kind || !(section.header.sh_flags & SHF_COMPRESSED))
            continue;
        else if (!decompress(image, &section))
            return false;
        gelf_update_shdr(section.handle, &section.header);
    }
    sections->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    if (sections->dwarf)
        dwarf_new_oom_handler(sections->dwarf, guard_give_up);
    sections->aranges = bytes_of(image, ".zdebug_aranges", ".debug_aranges");
    sections->line = bytes_of(image, ".zdebug_line", ".debug_line");
    sections->line_str = bytes_of(image, ".zdebug_line_str", ".debug_line_str");
    sections->str = bytes_of(image, ".zdebug_str", ".debug_str");
    return sections->dwarf;
}
