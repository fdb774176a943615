#include "symbolize/dwarf/sections.h"

#include <endian.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

enum {
    COMPRESS_ZSTD = 2, /* Not in <elf.h> before glibc 2.37. */
    STEP_BYTES = 1 << 17,
    INPUT_BYTES = 1 << 15,
    UNIT_LENGTH_BYTES = 12,
    HEAD_BYTES = 256, /* A unit's header and first entry, unless that has long strings in it. */
};

static const char *const section_names[SECTION_COUNT] = {
    [SECTION_INFO] = "info",         [SECTION_LINE] = "line",
    [SECTION_ABBREV] = "abbrev",     [SECTION_ARANGES] = "aranges",
    [SECTION_LINE_STR] = "line_str", [SECTION_STR] = "str",
    [SECTION_ADDR] = "addr",         [SECTION_STR_OFFSETS] = "str_offsets",
    [SECTION_RANGES] = "ranges",     [SECTION_RNGLISTS] = "rnglists",
    [SECTION_TYPES] = "types",       [SECTION_CU_INDEX] = "cu_index",
};

struct inflater {
    struct inflate_state state;
    struct cursor packed; /* What has not been in `input` yet. */
    uint8_t input[INPUT_BYTES];
};

static void inflate_to(struct sections *sections, struct contents *contents, const uint8_t *end)
{
    struct inflate_state *state = &contents->inflater->state;
    while (state->next_out < end && !sections->is_damaged) {
        if (!state->avail_in) {
            state->next_in = contents->inflater->input;
            state->avail_in =
                copy_stream(&sections->image->file, &contents->inflater->packed, state->next_in, INPUT_BYTES);
        }
        const uint8_t *in = state->next_in, *out = state->next_out;
        state->avail_out = contents->bytes.end - out < STEP_BYTES ? contents->bytes.end - out : STEP_BYTES;
        sections->is_damaged =
            isal_inflate(state) != ISAL_DECOMP_OK || (state->next_in == in && state->next_out == out);
    }
    if (state->next_out == contents->bytes.end) {
        free(contents->inflater);
        contents->inflater = NULL;
    }
}

struct cursor sections_read(struct sections *sections, enum section_kind kind, uint64_t offset, uint64_t size)
{
    struct contents *contents = &sections->all[kind];
    struct cursor rest = contents->bytes;
    cursor_skip(&rest, offset);
    struct cursor part = cursor_take_up_to(&rest, size);
    if (contents->inflater && cursor_left(&part))
        inflate_to(sections, contents, part.end);
    if (sections->is_damaged)
        return (struct cursor){ 0 };
    return contents->plain.bytes || sections->view ? part : copy_fill(&sections->image->file, part);
}

/* With its length. A unit that claims more than there is takes the rest of the section. */
static uint64_t unit_size(struct sections *sections, enum section_kind kind, uint64_t offset)
{
    struct cursor rest = sections_read(sections, kind, offset, UNIT_LENGTH_BYTES);
    rest.end = rest.at ? sections->all[kind].bytes.end : NULL;
    uint64_t before = cursor_left(&rest);
    cursor_unit(&rest, &(size_t){ 0 });
    return before - cursor_left(&rest);
}

struct cursor sections_read_unit(struct sections *sections, enum section_kind kind, uint64_t offset)
{
    return sections_read(sections, kind, offset, unit_size(sections, kind, offset));
}

void sections_read_heads(struct sections *sections, uint64_t offset)
{
    while (sections->next_head <= offset &&
           sections->next_head < cursor_left(&sections->all[SECTION_INFO].bytes)) {
        sections_read(sections, SECTION_INFO, sections->next_head, HEAD_BYTES);
        uint64_t size = unit_size(sections, SECTION_INFO, sections->next_head);
        sections->next_head = size > sizeof(uint32_t) ? sections->next_head + size : UINT64_MAX;
    }
}

const char *sections_read_string(struct sections *sections, enum section_kind kind, uint64_t offset)
{
    for (uint64_t size = 256;; size *= 4) {
        struct cursor in = sections_read(sections, kind, offset, size);
        bool is_all = cursor_left(&in) < size;
        const char *text = cursor_string(&in);
        if (!in.failed || is_all)
            return text;
    }
}

void sections_read_string_at(struct sections *sections, const char *text)
{
    for (enum section_kind kind = SECTION_LINE_STR; kind <= SECTION_STR; kind++) {
        uint64_t offset = (uintptr_t)text - (uintptr_t)sections->all[kind].bytes.at;
        if (offset < cursor_left(&sections->all[kind].bytes))
            sections_read_string(sections, kind, offset);
    }
}

static bool start_decompressing(struct copy *file, struct contents *contents, bool is_gnu_style)
{
    struct cursor packed = contents->bytes;
    struct cursor header = copy_fill(file, cursor_take(&packed, is_gnu_style ? 12 : sizeof(Elf64_Chdr)));
    uint32_t type = cursor_fixed(&header, is_gnu_style ? 4 : 8); /* In GNU's older style, "ZLIB". */
    uint64_t size = is_gnu_style ? be64toh(cursor_fixed(&header, 8)) : cursor_fixed(&header, 8);
    if (header.failed || file->fd < 0 || !copy_init(&contents->plain, -1, size))
        return false;
    contents->bytes = copy_part(&contents->plain, 0, size);
    if (type == COMPRESS_ZSTD)
        return ZSTD_decompress(contents->plain.bytes, size, copy_fill(file, packed).at,
                               cursor_left(&packed)) == size;
    struct inflater *inflater = contents->inflater = xmalloc(sizeof *inflater);
    isal_inflate_init(&inflater->state);
    inflater->state.crc_flag = ISAL_ZLIB;
    inflater->state.next_out = contents->plain.bytes;
    inflater->packed = packed;
    return true;
}

static bool take_section(struct copy *file, struct contents *contents, const struct section *section)
{
    bool is_gnu_style = section->name[1] == 'z';
    contents->index = elf_ndxscn(section->handle);
    contents->bytes = copy_part(file, section->header.sh_offset, section->header.sh_size);
    return !contents->bytes.failed && (!(is_gnu_style || section->header.sh_flags & SHF_COMPRESSED) ||
                                       start_decompressing(file, contents, is_gnu_style));
}

static bool show_section(Elf *elf, const struct contents *contents)
{
    Elf_Scn *handle = elf_getscn(elf, contents->index);
    GElf_Shdr header;
    if (!gelf_getshdr(handle, &header))
        return false;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    header.sh_type = SHT_PROGBITS;
    gelf_update_shdr(handle, &header);
    /* libdw reads the one or the other, depending on its version. */
    Elf_Data *raw = elf_rawdata(handle, NULL), *data = elf_getdata(handle, NULL);
    if (!raw || !data)
        return false;
    raw->d_buf = data->d_buf = (void *)contents->bytes.at;
    raw->d_size = data->d_size = cursor_left(&contents->bytes);
    return true;
}

/* The other sections are hidden, or libdw would inflate them, or follow a link to a file of any build. */
static bool show_to_libdw(struct sections *sections, Elf *elf)
{
    for (struct section section = { 0 }; image_next_section(sections->image, &section);)
        if (strstr(section.name, "debug_") || strcmp(section.name, ".gnu_debugaltlink") == 0) {
            section.header.sh_type = SHT_NOBITS;
            if (strstr(section.name,
                       "u_index")) /* By that name alone, it would take the file for an unsplit one. */
                section.header.sh_name = 0;
            gelf_update_shdr(elf_getscn(elf, elf_ndxscn(section.handle)), &section.header);
        }
    for (enum section_kind kind = 0; kind < SECTION_CU_INDEX; kind++)
        if (sections->all[kind].index && !show_section(elf, &sections->all[kind]))
            sections->is_damaged = true;
    if (!sections->is_damaged)
        sections->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    return sections->dwarf;
}

/* SECTION_COUNT if naming has no use for the section. */
static enum section_kind kind_of(const struct section *section, const char *suffix)
{
    const char *name = section->name;
    size_t prefix = strncmp(name, ".debug_", 7) == 0 ? 7 : strncmp(name, ".zdebug_", 8) == 0 ? 8 : 0;
    if (!prefix || section->header.sh_type == SHT_NOBITS || section->header.sh_flags & SHF_GROUP)
        return SECTION_COUNT;
    for (size_t kind = 0; kind < SECTION_COUNT; kind++) {
        size_t length = strlen(section_names[kind]);
        if (strncmp(name + prefix, section_names[kind], length) == 0 &&
            strcmp(name + prefix + length, kind == SECTION_CU_INDEX ? "" : suffix) == 0)
            return kind;
    }
    return SECTION_COUNT;
}

void sections_find(struct sections *sections, struct image *image, const char *suffix)
{
    *sections = (struct sections){ .image = image, .code_start = UINT64_MAX };
    /* In a .dwo file gcc may give each type a section of the same name. The code's comes last. */
    struct section last[SECTION_COUNT + 1] = { 0 };
    for (struct section section = { 0 }; image_next_section(image, &section);) {
        last[kind_of(&section, suffix)] = section;
        if (section.header.sh_flags & SHF_EXECINSTR && section.header.sh_addr < sections->code_start)
            sections->code_start = section.header.sh_addr;
    }
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++)
        if (last[kind].handle && !take_section(&image->file, &sections->all[kind], &last[kind]))
            sections->is_damaged = true;
}

bool sections_open(struct sections *sections, struct image *image, const char *suffix)
{
    sections_find(sections, image, suffix);
    /* Nothing says where a unit's table of abbreviations ends. */
    sections_read(sections, SECTION_ABBREV, 0, UINT64_MAX);
    return show_to_libdw(sections, image->elf);
}

bool sections_open_parts(struct sections *sections, const struct sections *whole,
                         const struct cursor parts[SECTION_COUNT])
{
    struct image *image = whole->image;
    *sections = (struct sections){ image, .view = elf_memory((char *)image->file.bytes, image->file.size) };
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++)
        if (parts[kind].at)
            sections->all[kind] = (struct contents){ parts[kind], .index = whole->all[kind].index };
    return sections->view && show_to_libdw(sections, sections->view);
}

struct cursor sections_open_one(struct sections *sections, struct image *image, struct section *section)
{
    *sections = (struct sections){ .image = image };
    sections->is_damaged = !take_section(&image->file, &sections->all[SECTION_INFO], section);
    return sections_read(sections, SECTION_INFO, 0, UINT64_MAX);
}

void sections_close(struct sections *sections)
{
    dwarf_end(sections->dwarf);
    elf_end(sections->view);
    for (struct contents *contents = sections->all; contents < sections->all + SECTION_COUNT; contents++) {
        free(contents->inflater);
        copy_free(&contents->plain);
    }
}
