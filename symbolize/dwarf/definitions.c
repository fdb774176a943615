/* definitions.c: finds functions by name, because one that was folded has no address to be found by. */
#include <dwarf.h>

#include "symbolize/dwarf/units.h"
#include "symbolize/support/demangle.h"

enum { MOST_SEARCHED_BYTES = 32 << 20, MOST_LISTED = 1024 };

static void find_definitions(struct debug *debug, uint32_t unit, Dwarf_Die *parent, int depth, void **last)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && die.addr > *last; end = dwarf_siblingof(&die, &die)) {
        *last = die.addr;
        int tag = dwarf_tag(&die);
        const char *name = tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration)
                               ? functions_linkage(&debug->functions, &die)
                               : NULL;
        if (name) {
            uint32_t *id = idmap_at(&debug->definition_ids, 0, intern_add(debug->functions.strings, name));
            array_push(&debug->definitions, (struct definition){ die, unit, *id });
            *id = debug->definitions.count;
        }
        /* gcc nests OpenMP's bodies and Fortran's internal procedures in their hosts. */
        if (depth < MAX_DEPTH &&
            (name || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module))
            find_definitions(debug, unit, &die, depth + 1, last);
    }
}

/* The assembler makes a function of each alias. */
static void read_definitions(struct debug *debug, struct unit *unit)
{
    if (!unit->has_definitions && debug_open_unit(debug, unit) &&
        dwarf_srclang(&unit->top) != DW_LANG_Mips_Assembler)
        find_definitions(debug, unit - debug->units.items, &unit->top, 0, &(void *){ NULL });
    unit->has_definitions = true;
}

static bool had_code(struct definition *definition)
{
    return dwarf_hasattr(&definition->die, DW_AT_low_pc) || dwarf_hasattr(&definition->die, DW_AT_ranges);
}

/* Linkers move the lines of a folded function to the copy that they keep, whatever they do with its entry. */
static struct definition *definition_named(struct debug *debug, const struct unit *home, uint64_t address,
                                           const char *name, bool anywhere)
{
    struct definition *best = NULL;
    for (uint32_t id = idmap_get(&debug->definition_ids, 0, intern_add(debug->functions.strings, name));
         id;) {
        struct definition *one = &debug->definitions.items[id - 1];
        const struct unit *unit = &debug->units.items[one->unit];
        if (unit == home
                ? !best || had_code(one)
                : anywhere && had_code(one) && lines_find(unit->lines, address, &(struct symbol_frame){ 0 }))
            best = one;
        id = one->namesake;
    }
    return best;
}

/* gcc leaves out the mangled name of a static function. */
static struct definition *definition_of(struct debug *debug, const struct unit *home, uint64_t address,
                                        const char *symbol, bool anywhere)
{
    char *own = symbol_name_own(symbol);
    struct definition *found = definition_named(debug, home, address, symbol, anywhere)
                                   ?: definition_named(debug, home, address, own, anywhere);
    free(own);
    return found;
}

bool debug_can_define(struct debug *debug, uint64_t address, bool anywhere)
{
    struct unit *unit = debug_unit_of(debug, address);
    return unit && debug_open_unit(debug, unit) && !unit->lacks_split &&
           (!anywhere || cursor_left(&debug->files.own.all[SECTION_INFO].bytes) <= MOST_SEARCHED_BYTES);
}

static struct definition *find_definition(struct debug *debug, uint64_t address, const char *symbol,
                                          bool anywhere)
{
    anywhere = anywhere && debug_can_define(debug, address, true);
    if (anywhere && !debug->has_all_units)
        debug_read_other_units(debug);
    struct unit *home = debug_unit_of(debug, address);
    if (!home)
        return NULL;
    read_definitions(debug, home);
    struct definition *found = definition_of(debug, home, address, symbol, false);
    if (!anywhere || (found && had_code(found)))
        return found;
    array_each(unit, &debug->units)
        read_definitions(debug, unit);
    return definition_of(debug, home, address, symbol, true);
}

bool debug_defines(struct debug *debug, uint64_t address, const char *symbol, bool anywhere)
{
    return find_definition(debug, address, symbol, anywhere);
}

bool debug_find_as(struct debug *debug, uint64_t address, const struct symbol_frame *symbol, bool anywhere,
                   symbol_frames *frames)
{
    struct definition *definition = find_definition(debug, address, symbol->name, anywhere);
    if (!definition)
        return false;
    struct unit *unit = &debug->units.items[definition->unit];
    struct scope whole = { .die = definition->die };
    struct function function = functions_describe(&debug->functions, &whole.die);
    struct symbol_frame frame = *symbol;
    frame.file = frame.file ?: function.file;
    frame.function_file = function.file;
    frame.function_line = function.line;
    if (had_code(definition))
        lines_find(unit->lines, address, &frame);
    const struct span *span = debug_first_body(debug, unit, address);
    while (span && debug->bodies.items[span->item].die.addr != definition->die.addr)
        span = spans_next(&unit->spans, span, address);
    struct body bare = { .scopes = { &whole, 1, 1 } };
    debug_add_chain(debug, debug_open_body(debug, unit, span) ?: &bare, address, frame, frames);
    return true;
}

static void list_bodies(struct debug *debug, struct unit *unit, uint64_t start, symbol_frames *functions)
{
    for (const struct span *span = debug_open_unit(debug, unit) ? debug_first_body(debug, unit, start) : NULL;
         span && functions->count < MOST_LISTED; span = spans_next(&unit->spans, span, start)) {
        const char *name = functions_describe(&debug->functions, &debug->bodies.items[span->item].die).name;
        bool is_new = name && span->start == start && dwarf_srclang(&unit->top) != DW_LANG_Mips_Assembler;
        array_each(function, functions)
            is_new &= function->name != name;
        if (is_new)
            array_push(functions, (struct symbol_frame){ .name = name });
    }
}

void debug_list_bodies(struct debug *debug, uint64_t start, bool anywhere, symbol_frames *functions)
{
    const struct unit *home = debug_unit_of(debug, start);
    anywhere = anywhere && debug_can_define(debug, start, true);
    for (const struct span *span = home ? spans_first(&debug->spans, start) : NULL; span;
         span = spans_next(&debug->spans, span, start))
        if (anywhere || &debug->units.items[span->item] == home)
            list_bodies(debug, &debug->units.items[span->item], start, functions);
}

bool debug_lacks_code(struct debug *debug, uint64_t address, uint64_t other)
{
    const struct span *span = spans_first(&debug->spans, other);
    uint32_t claimant = span ? span->item + 1 : 0;
    struct unit *unit = debug_unit_of(debug, address);
    return unit && (!claimant || unit == &debug->units.items[claimant - 1]) && debug_open_unit(debug, unit) &&
           !debug_first_body(debug, unit, other);
}
