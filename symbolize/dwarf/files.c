#include "symbolize/dwarf/files.h"

#include <dwarf.h>

#include "symbolize/dwarf/package.h"

void files_close_split(struct sections *split)
{
    if (!split)
        return;
    sections_close(split);
    image_close(split->view ? NULL : split->image);
    free(split);
}

void files_read_unit(struct dwarf_files *files, Dwarf_Die *die)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(die->cu);
    struct sections *sections = dwarf == files->shared.dwarf ? &files->shared : &files->own;
    Dwarf_Die top;
    uint8_t offset_size;
    if (dwarf != sections->dwarf || !dwarf_diecu(die, &top, NULL, &offset_size))
        return; /* A .dwo file has been read whole. */
    sections_read_unit(sections, SECTION_INFO, dwarf_dieoffset(&top) - dwarf_cuoffset(&top));
    Dwarf_Attribute base; /* It points past the header. */
    if (sections->all[SECTION_STR_OFFSETS].bytes.at && dwarf_attr(&top, DW_AT_str_offsets_base, &base))
        sections_read_unit(sections, SECTION_STR_OFFSETS,
                           attribute_number(&base) - UINT64_C(2) * offset_size);
}

/* Of an attribute that is an offset into a section. The zeros after a copy make this read safe. */
static uint64_t stored_offset(const Dwarf_Attribute *attribute)
{
    uint8_t size = 0;
    dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);
    struct cursor in = cursor_over(attribute->valp, size);
    return cursor_fixed(&in, size);
}

uint64_t attribute_number(Dwarf_Attribute *attribute)
{
    /* libdw refuses a .dwo file's offsets into the module. */
    if (attribute && attribute->form == DW_FORM_sec_offset)
        return stored_offset(attribute);
    Dwarf_Word value;
    return dwarf_formudata(attribute, &value) == 0 ? value : 0;
}

const char *attribute_string(struct dwarf_files *files, Dwarf_Attribute *attribute)
{
    /* libdw refuses a dwz file that holds only strings. */
    if (attribute && attribute->form == DW_FORM_GNU_strp_alt && files->shared.image)
        return sections_read_string(&files->shared, SECTION_STR, stored_offset(attribute));
    const char *text = dwarf_formstring(attribute);
    sections_read_string_at(&files->own, text);
    sections_read_string_at(&files->shared, text);
    sections_read_string_at(&files->package, text);
    return text;
}

bool attribute_follow(struct dwarf_files *files, Dwarf_Attribute *link, Dwarf_Die *target)
{
    if (!link)
        return false;
    if (link->form == DW_FORM_ref_addr || link->form == DW_FORM_ref_sig8)
        sections_read_heads(&files->own, UINT64_MAX);
    if (link->form == DW_FORM_ref_sig8)
        sections_read(&files->own, SECTION_TYPES, 0, UINT64_MAX);
    Dwarf_CU *from = link->cu;
    if (!dwarf_formref_die(link, target))
        return false;
    if (target->cu != from)
        files_read_unit(files, target);
    return true;
}

static bool find_unit(struct sections *split, uint64_t wanted_id, Dwarf_Die *top)
{
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++)
        sections_read(split, kind, 0, UINT64_MAX);
    if (split->is_damaged || split->image->file.failed)
        return false;
    uint8_t type;
    uint64_t id;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(split->dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;)
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == wanted_id)
            return dwarf_cu_die(unit, top, NULL, NULL, NULL, NULL, NULL, NULL);
    return false;
}

static struct sections *try_file(const char *module_folder, const char *folder, const char *name, uint64_t id,
                                 Dwarf_Die *top)
{
    char *path = name[0] == '/' ? xstrdup(name)
                                : concat(folder[0] == '/' ? "" : module_folder, folder, "/", name, NULL);
    struct image *image = image_open(path);
    free(path);
    if (!image)
        return NULL;
    struct sections *split = xcalloc(1, sizeof *split);
    if (!sections_open(split, image, ".dwo") || !find_unit(split, id, top)) {
        files_close_split(split);
        return NULL;
    }
    image_close_file(image); /* A program may have thousands. */
    return split;
}

static struct sections *try_package(struct sections *package, uint64_t id, Dwarf_Die *top)
{
    struct sections *split = xcalloc(1, sizeof *split);
    if (package->image && package_open_unit(package, id, split) && find_unit(split, id, top))
        return split;
    files_close_split(split);
    return NULL;
}

struct sections *files_open_split(struct dwarf_files *files, Dwarf_Die *top, bool *is_missing)
{
    Dwarf_Attribute found;
    const char *name = attribute_string(files, dwarf_attr(top, DW_AT_dwo_name, &found)
                                                   ?: dwarf_attr(top, DW_AT_GNU_dwo_name, &found));
    if (!name)
        return NULL;
    const char *compiler_folder = attribute_string(files, dwarf_attr(top, DW_AT_comp_dir, &found));
    uint64_t id = attribute_number(dwarf_attr(top, DW_AT_GNU_dwo_id, &found));
    if (!id)
        dwarf_cu_info(top->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    char *folder = image_real_path(files->own.image);
    folder[lbasename(folder) - folder] = '\0';
    struct sections *split =
        try_package(&files->package, id, top) ?: try_file(folder, ".", name, id, top) ?: try_file(folder, compiler_folder ?: ".", name, id, top);
    free(folder);
    *is_missing = !split;
    return split;
}
