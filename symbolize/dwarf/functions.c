#include "symbolize/dwarf/functions.h"

#include <dwarf.h>

#include "symbolize/dwarf/signatures.h"
#include "symbolize/elf/symbols.h"
#include "symbolize/support/demangle.h"
#include "symbolize/support/spans.h"

enum { MAX_LINKS = 16, MAX_SCOPES = 64 }; /* Damaged entries may refer to each other in a circle. */

/* What an entry and those that it refers to say, the nearest first. */
struct facts {
    struct dwarf_files *files;
    Dwarf_Die declaration; /* The last of them, which stands in the function's scope. */
    const char *name, *linkage_name;
    Dwarf_Attribute file, link;
    uint32_t line;
};

void functions_free(struct functions *functions)
{
    array_each(table, &functions->tables)
        lines_destroy(*table);
    array_each(children, &functions->child_lists)
        array_free(children);
    array_free(&functions->known);
    array_free(&functions->tables);
    array_free(&functions->child_lists);
    idmap_free(&functions->known_ids);
    idmap_free(&functions->table_ids);
    idmap_free(&functions->child_list_ids);
}

struct lines *functions_lines(struct functions *functions, Dwarf_CU *unit)
{
    uint32_t *id = idmap_at(&functions->table_ids, 0, (uintptr_t)unit);
    if (!*id) {
        Dwarf_Die top = { 0 };
        dwarf_cu_info(unit, NULL, NULL, &top, NULL, NULL, NULL, NULL);
        Dwarf_Attribute attribute;
        const char *folder = attribute_string(functions->files, dwarf_attr(&top, DW_AT_comp_dir, &attribute));
        uint64_t offset =
            dwarf_attr(&top, DW_AT_stmt_list, &attribute) ? attribute_number(&attribute) : UINT64_MAX;
        bool is_shared = dwarf_cu_getdwarf(unit) == functions->files->shared.dwarf;
        array_push(&functions->tables,
                   lines_create(is_shared ? &functions->files->shared : &functions->files->own, offset,
                                folder, functions->strings));
        *id = functions->tables.count;
    }
    return functions->tables.items[*id - 1];
}

void functions_share_lines(struct functions *functions, Dwarf_CU *split, Dwarf_CU *skeleton)
{
    uint32_t id = idmap_get(&functions->table_ids, 0, (uintptr_t)skeleton);
    *idmap_at(&functions->table_ids, 0, (uintptr_t)split) = id;
}

const char *functions_file(struct functions *functions, Dwarf_Attribute *attribute)
{
    if (!attribute || !attribute->cu)
        return NULL;
    return lines_file(functions_lines(functions, attribute->cu), attribute_number(attribute));
}

static int note_attribute(Dwarf_Attribute *attribute, void *context)
{
    struct facts *facts = context;
    switch (attribute->code) {
    case DW_AT_name:
        facts->name = facts->name ?: attribute_string(facts->files, attribute);
        break;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        facts->linkage_name = facts->linkage_name ?: attribute_string(facts->files, attribute);
        break;
    case DW_AT_decl_file:
        facts->file = facts->file.cu ? facts->file : *attribute;
        break;
    case DW_AT_decl_line:
        facts->line = facts->line ?: attribute_number(attribute);
        break;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
    case DW_AT_signature:
        facts->link = *attribute;
        break;
    default:
        break;
    }
    return DWARF_CB_OK;
}

static struct facts gather(struct functions *functions, const Dwarf_Die *die)
{
    struct facts facts = { .files = functions->files, .declaration = *die };
    for (int links = 0; links < MAX_LINKS; links++) {
        facts.link.cu = NULL;
        dwarf_getattrs(&facts.declaration, note_attribute, &facts, 0);
        Dwarf_Die next;
        if (!facts.link.cu || !attribute_follow(functions->files, &facts.link, &next))
            break;
        facts.declaration = next;
    }
    return facts;
}

static const entry_list *children_of(struct functions *functions, Dwarf_Die *parent)
{
    uint32_t *id = idmap_at(&functions->child_list_ids, 0, (uintptr_t)parent->addr);
    if (!*id) {
        entry_list children = { 0 };
        Dwarf_Die child;
        for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
            if (dwarf_haschildren(&child) > 0)
                array_push(&children, child);
        array_push(&functions->child_lists, children);
        *id = functions->child_lists.count;
    }
    return &functions->child_lists.items[*id - 1];
}

/* Entries have no link to their parent, so this descends from the top of the unit. An entry with no children
 * is not in these lists, and is passed by: its elder sibling is then ruled out by where that ends. */
static size_t find_scopes(struct functions *functions, const Dwarf_Die *die, Dwarf_Die scopes[MAX_SCOPES])
{
    Dwarf_Die parent, after;
    if (!dwarf_cu_die(die->cu, &parent, NULL, NULL, NULL, NULL, NULL, NULL))
        return 0;
    size_t count = 0;
    while (count < MAX_SCOPES) {
        const entry_list *children = children_of(functions, &parent);
        size_t low = count_up_to(children->items, children->count, sizeof parent, (uintptr_t)die->addr);
        if (!low)
            break;
        parent = children->items[low - 1];
        if (parent.addr == die->addr || (dwarf_siblingof(&parent, &after) == 0 && after.addr <= die->addr))
            break;
        scopes[count++] = parent;
    }
    return count;
}

static bool is_call_operator(const char *name)
{
    return name && strncmp(name, "operator()", 10) == 0;
}

/* Returns "scope::name" in the demangler's spelling. The caller frees it. */
static char *qualify(struct functions *functions, const struct facts *facts, int depth)
{
    Dwarf_Die scopes[MAX_SCOPES];
    char *name = xstrdup(facts->name ?: "{unnamed}");
    for (size_t i = find_scopes(functions, &facts->declaration, scopes); i--;) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag == DW_TAG_lexical_block)
            continue;
        struct facts scope = gather(functions, &scopes[i]);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            char *outer = symbol_name_is_mangled(scope.linkage_name) ? symbol_name_short(scope.linkage_name)
                          : depth < MAX_LINKS                        ? qualify(functions, &scope, depth + 1)
                                                                     : xstrdup("");
            name = reconcat(name, outer, "::", name, NULL);
            free(outer);
            break;
        }
        const char *unnamed = tag == DW_TAG_namespace  ? "(anonymous namespace)"
                              : is_call_operator(name) ? "{lambda}"
                                                       : "{unnamed type}";
        name = reconcat(name, scope.name ?: unnamed, "::", name, NULL);
    }
    return name;
}

static struct function describe(struct functions *functions, Dwarf_Die *die)
{
    struct facts facts = gather(functions, die);
    const char *file = functions_file(functions, &facts.file);
    struct function function = { .file = file, .line = file ? facts.line : 0 };
    function.signature = signature_of(functions->files, &facts.declaration);
    Dwarf_Die top;
    int language = dwarf_srclang(dwarf_diecu(die, &top, NULL, NULL));
    bool is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
                language == DW_LANG_C11 || language == DW_LANG_Mips_Assembler;
    bool is_fortran = language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
                      language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
                      language == DW_LANG_Fortran08;
    uint32_t name = 0;
    if (symbol_name_is_mangled(facts.linkage_name)) {
        name = intern_add_bytes(functions->strings, facts.linkage_name,
                                symbols_plain_length(facts.linkage_name));
    } else if (facts.name) {
        char *qualified = is_c ? NULL : qualify(functions, &facts, 0);
        name = intern_add(functions->strings, qualified ?: facts.name);
        free(qualified);
    }
    function.name = name ? intern_text(functions->strings, name) : NULL;
    function.prefers_symbol = !name || (!symbol_name_is_mangled(function.name) && !is_fortran);
    return function;
}

struct function functions_describe(struct functions *functions, Dwarf_Die *die)
{
    /* All the inlined copies of a function share one description. */
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (attribute_follow(functions->files, dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
        die = &origin;
    uint32_t *id = idmap_at(&functions->known_ids, 0, (uintptr_t)die->addr);
    if (!*id) {
        array_push(&functions->known, describe(functions, die));
        *id = functions->known.count;
    }
    return functions->known.items[*id - 1];
}

const char *functions_linkage(struct functions *functions, Dwarf_Die *die)
{
    struct facts facts = gather(functions, die);
    return symbol_name_is_mangled(facts.linkage_name) ? facts.linkage_name : facts.name;
}
