#include "symbolize/dwarf/sections.h"

#include <isa-l/igzip_lib.h>
#include <sys/mman.h>
#include <zstd.h>

#include "symbolize/guard.h"

enum {
    COMPRESS_ZSTD = 2, /* Not in <elf.h> before glibc 2.37. */
    STEP_BYTES = 1 << 17,
    UNIT_LENGTH_BYTES = 12,
};

static const char *const section_names[SECTION_COUNT] = {
    [SECTION_INFO] = "info",         [SECTION_LINE] = "line",
    [SECTION_ABBREV] = "abbrev",     [SECTION_ARANGES] = "aranges",
    [SECTION_LINE_STR] = "line_str", [SECTION_STR] = "str",
    [SECTION_ADDR] = "addr",         [SECTION_STR_OFFSETS] = "str_offsets",
    [SECTION_RANGES] = "ranges",     [SECTION_RNGLISTS] = "rnglists",
    [SECTION_TYPES] = "types",
};

static void inflate_to(struct contents *contents, uint64_t end)
{
    struct inflate_state *inflater = contents->inflater;
    if (!inflater || end <= contents->ready)
        return;
    size_t size = cursor_left(&contents->bytes);
    end = end < size && size - end > STEP_BYTES ? end + STEP_BYTES : size;
    while (contents->ready < end) {
        uint32_t step = end - contents->ready < INT32_MAX ? end - contents->ready : INT32_MAX;
        inflater->avail_out = step;
        if (isal_inflate(inflater) != ISAL_DECOMP_OK || inflater->avail_out)
            guard_give_up();
        contents->ready += step;
    }
    if (end == size) {
        free(inflater);
        contents->inflater = NULL;
    }
}

void sections_prepare_all(struct sections *sections, enum section_kind kind)
{
    inflate_to(&sections->all[kind], UINT64_MAX);
}

struct cursor sections_prepare_unit(struct sections *sections, enum section_kind kind, uint64_t offset)
{
    struct contents *contents = &sections->all[kind];
    struct cursor from = contents->bytes;
    if (cursor_skip(&from, offset)) {
        inflate_to(contents, offset + UNIT_LENGTH_BYTES);
        struct cursor after = from;
        cursor_unit(&after, &(size_t){ 0 });
        inflate_to(contents, after.at - contents->bytes.at);
    }
    return from;
}

static void start_decompressing(struct contents *contents, Elf_Scn *section)
{
    GElf_Chdr header;
    struct cursor in = contents->bytes;
    if (!gelf_getchdr(section, &header) || !cursor_skip(&in, sizeof header))
        guard_give_up();
    uint8_t *plain =
        mmap(NULL, header.ch_size ?: 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (plain == MAP_FAILED)
        guard_give_up();
    madvise(plain, header.ch_size,
            MADV_HUGEPAGE); /* Faulting small pages in takes half as long as inflating. */
    *contents = (struct contents){ .bytes = cursor_over(plain, header.ch_size), .is_mapped = true };
    if (header.ch_type == COMPRESS_ZSTD) {
        if (ZSTD_decompress(plain, header.ch_size, in.at, cursor_left(&in)) != header.ch_size)
            guard_give_up();
        return;
    }
    struct inflate_state *inflater = contents->inflater = xmalloc(sizeof *inflater);
    isal_inflate_init(inflater);
    inflater->crc_flag = ISAL_ZLIB;
    inflater->next_in = (uint8_t *)in.at;
    inflater->avail_in = cursor_left(&in);
    inflater->next_out = plain;
}

static void take_section(struct contents *contents, struct section *section)
{
    if (section->name[1] == 'z') /* The older kind of compression, which libdw would undo anyway. */
        elf_compress_gnu(section->handle, 0, 0);
    /* libdw reads the one or the other, depending on its version. */
    Elf_Data *raw = elf_rawdata(section->handle, NULL), *data = elf_getdata(section->handle, NULL);
    if (!raw || !data)
        guard_give_up();
    contents->bytes = cursor_over(data->d_buf, data->d_size);
    if (section->header.sh_flags & SHF_COMPRESSED) {
        start_decompressing(contents, section->handle);
        raw->d_buf = data->d_buf = (void *)contents->bytes.at;
        raw->d_size = data->d_size = cursor_left(&contents->bytes);
        section->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section->handle, &section->header);
    }
}

/* SECTION_COUNT if naming has no use for the section. */
static enum section_kind kind_of(const char *name)
{
    size_t prefix = strncmp(name, ".debug_", 7) == 0 ? 7 : strncmp(name, ".zdebug_", 8) == 0 ? 8 : 0;
    for (size_t kind = 0; kind < SECTION_COUNT && prefix; kind++)
        if (strcmp(name + prefix, section_names[kind]) == 0)
            return kind;
    return SECTION_COUNT;
}

bool sections_open(struct sections *sections, struct image *image)
{
    for (struct section section = { 0 }; image_next_section(image, &section);) {
        enum section_kind kind = kind_of(section.name);
        if (kind < SECTION_COUNT && !sections->all[kind].bytes.at && section.header.sh_type != SHT_NOBITS) {
            take_section(&sections->all[kind], &section);
            if (kind != SECTION_INFO && kind != SECTION_LINE)
                sections_prepare_all(sections, kind);
        } else if (strstr(section.name, "debug_") || strcmp(section.name, ".gnu_debugaltlink") == 0) {
            /* Hidden, or libdw would inflate the one, and follow the other to a file of any build. */
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        }
    }

    sections->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    if (sections->dwarf)
        dwarf_new_oom_handler(sections->dwarf, guard_give_up);
    return sections->dwarf;
}

void sections_close(struct sections *sections)
{
    dwarf_end(sections->dwarf);
    for (struct contents *contents = sections->all; contents < sections->all + SECTION_COUNT; contents++) {
        free(contents->inflater);
        if (contents->is_mapped)
            munmap((void *)contents->bytes.at, cursor_left(&contents->bytes) ?: 1);
    }
}
