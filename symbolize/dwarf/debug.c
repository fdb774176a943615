#include "symbolize/dwarf/debug.h"

#include <dwarf.h>

#include "symbolize/dwarf/functions.h"
#include "symbolize/dwarf/ranges.h"
#include "symbolize/support/demangle.h"

enum { MAX_DEPTH = 512, MOST_SEARCHED_BYTES = 32 << 20, MOST_JUMP_BYTES = 6 };

/* A function's own code, or a copy of a function that was inlined into it. */
struct scope {
    Dwarf_Die die;
    uint32_t parent;
    bool is_described;
    struct function function;
    const char *call_file;
    uint32_t call_line;
};

struct body {
    Dwarf_Die die;
    ARRAY(struct scope) scopes; /* The function, then its inlined copies, each after its parent. */
    struct spans spans;         /* Items index `scopes`. */
};

/* How much of a unit has been searched for functions. Few are nested in types or in other functions. */
enum reach { REACH_NONE, REACH_NAMESPACES, REACH_ALL };

struct unit {
    Dwarf_Off offset;
    Dwarf_Die top; /* In the .dwo file, if there is one. */
    struct ranges ranges;
    struct lines *lines;
    enum reach reach;
    struct spans spans; /* Items index the bodies. */
    bool has_definitions, lacks_split;
};

/* A function that a unit defines, whether or not it was left any code. */
struct definition {
    Dwarf_Die die;
    uint32_t unit;
    uint32_t namesake; /* The one before it that has its name, from 1. */
};

struct debug {
    struct dwarf_files files;
    struct functions functions;
    ARRAY(struct unit) units;
    struct idmap unit_ids;
    struct spans spans; /* Items index `units`. */
    bool has_all_units;
    ARRAY(struct body) bodies;
    ARRAY(struct definition) definitions;
    struct idmap definition_ids; /* The latest, from 1, by its name's id. */
};

static uint32_t unit_at(struct debug *debug, Dwarf_Off offset)
{
    uint32_t *id = idmap_at(&debug->unit_ids, 0, offset);
    if (!*id) {
        array_push(&debug->units, (struct unit){ .offset = offset });
        *id = debug->units.count;
    }
    return *id - 1;
}

/* libdw's reader of this index also opens every unit in it. */
static void read_aranges(struct debug *debug)
{
    for (struct cursor all = sections_read(&debug->files.own, SECTION_ARANGES, 0, UINT64_MAX);
         cursor_left(&all);) {
        const uint8_t *first = all.at;
        size_t offset_size;
        struct cursor in = cursor_unit(&all, &offset_size);
        uint64_t version = cursor_fixed(&in, 2), offset = cursor_fixed(&in, offset_size);
        if (version != 2 || cursor_fixed(&in, 2) != sizeof(uint64_t))
            continue;
        cursor_skip(&in, (size_t)(first - in.at) % 16);
        uint32_t unit = unit_at(debug, offset);
        while (cursor_left(&in) >= 16) {
            uint64_t start = cursor_fixed(&in, 8);
            ranges_add_one(&debug->files.own, &debug->spans, start, start + cursor_fixed(&in, 8), unit);
        }
    }
}

/* Reads no more than the unit's head. */
static bool find_top(struct debug *debug, Dwarf_Off offset, Dwarf_Off *next, Dwarf_Die *top)
{
    struct sections *own = &debug->files.own;
    size_t header_size;
    sections_read_heads(own, offset);
    return dwarf_nextcu(own->dwarf, offset, next, &header_size, NULL, NULL, NULL) == 0 &&
           dwarf_offdie(own->dwarf, offset + header_size, top);
}

/* clang leaves its units out of the index. */
static void read_other_units(struct debug *debug)
{
    debug->has_all_units = true;
    if (!debug->spans.all.count) /* Their ranges then reach all over this table, and one read is quicker. */
        sections_read(&debug->files.own, SECTION_ADDR, 0, UINT64_MAX);
    Dwarf_Die top, child;
    for (Dwarf_Off offset = 0, next; find_top(debug, offset, &next, &top) && next > offset; offset = next) {
        if (idmap_get(&debug->unit_ids, 0, offset))
            continue;
        if (dwarf_child(&top, &child) != 0) /* The first entry may be longer than the head. */
            files_read_unit(&debug->files, &top);
        struct ranges ranges = ranges_of_unit(&debug->files.own, &top);
        ranges_add(&ranges, &top, &debug->spans, unit_at(debug, offset));
    }
}

struct debug *debug_create(struct image *image, struct image *shared, struct image *package,
                           struct intern *strings)
{
    struct debug *debug = xcalloc(1, sizeof *debug);
    struct dwarf_files *files = &debug->files;
    debug->functions = (struct functions){ .files = files, .strings = strings };
    if (sections_open(&files->own, image, "") && shared && sections_open(&files->shared, shared, "")) {
        sections_read_heads(&files->shared, UINT64_MAX);
        dwarf_setalt(files->own.dwarf, files->shared.dwarf);
    }
    if (package)
        sections_find(&files->package, package, ".dwo");
    read_aranges(debug);
    return debug;
}

void debug_destroy(struct debug *debug)
{
    if (!debug)
        return;
    array_each(body, &debug->bodies) {
        array_free(&body->scopes);
        spans_free(&body->spans);
    }
    array_each(unit, &debug->units) {
        spans_free(&unit->spans);
        files_close_split(unit->ranges.split);
    }
    array_free(&debug->bodies);
    array_free(&debug->definitions);
    idmap_free(&debug->definition_ids);
    array_free(&debug->units);
    idmap_free(&debug->unit_ids);
    spans_free(&debug->spans);
    functions_free(&debug->functions);
    sections_close(&debug->files.own);
    sections_close(&debug->files.shared);
    sections_close(&debug->files.package);
    free(debug);
}

static bool open_unit(struct debug *debug, struct unit *unit)
{
    if (unit->lines)
        return true;
    if (!find_top(debug, unit->offset, &(Dwarf_Off){ 0 }, &unit->top))
        return false;
    files_read_unit(&debug->files, &unit->top);
    Dwarf_CU *skeleton = unit->top.cu;
    unit->lines = functions_lines(&debug->functions, skeleton);
    unit->ranges = ranges_of_unit(&debug->files.own, &unit->top);
    unit->ranges.split = files_open_split(&debug->files, &unit->top, &unit->lacks_split);
    if (unit->ranges.split)
        functions_share_lines(&debug->functions, unit->top.cu, skeleton);
    return true;
}

/* Leaves `last` at the last entry visited, which the next must follow: damage can make entries overlap. */
static void find_bodies(struct debug *debug, struct unit *unit, Dwarf_Die *parent, int depth, void **last)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && die.addr > *last; end = dwarf_siblingof(&die, &die)) {
        *last = die.addr;
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration) &&
            ranges_add(&unit->ranges, &die, &unit->spans, debug->bodies.count))
            array_push(&debug->bodies, (struct body){ .die = die });
        if (depth < MAX_DEPTH &&
            (tag == DW_TAG_namespace || tag == DW_TAG_module || unit->reach == REACH_ALL))
            find_bodies(debug, unit, &die, depth + 1, last);
    }
}

static void find_scopes(const struct ranges *ranges, struct body *body, Dwarf_Die *parent, uint32_t scope,
                        int depth, void **last)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && die.addr > *last; end = dwarf_siblingof(&die, &die)) {
        *last = die.addr;
        int tag = dwarf_tag(&die);
        uint32_t inner = scope;
        if (tag == DW_TAG_inlined_subroutine) {
            inner = body->scopes.count;
            ranges_add(ranges, &die, &body->spans, inner);
            array_push(&body->scopes, (struct scope){ .die = die, .parent = scope });
        } else if (tag != DW_TAG_lexical_block && tag != DW_TAG_try_block && tag != DW_TAG_catch_block) {
            continue;
        }
        if (depth < MAX_DEPTH)
            find_scopes(ranges, body, &die, inner, depth + 1, last);
    }
}

static const struct span *first_body(struct debug *debug, struct unit *unit, uint64_t address)
{
    const struct span *span;
    while (!(span = spans_first(&unit->spans, address)) && unit->reach < REACH_ALL) {
        unit->reach++;
        spans_free(&unit->spans);
        find_bodies(debug, unit, &unit->top, 0, &(void *){ NULL });
    }
    return span;
}

static struct body *open_body(struct debug *debug, struct unit *unit, const struct span *span)
{
    struct body *body = span ? &debug->bodies.items[span->item] : NULL;
    if (body && !body->scopes.count) {
        array_push(&body->scopes, (struct scope){ .die = body->die });
        find_scopes(&unit->ranges, body, &body->die, 0, 0, &(void *){ NULL });
    }
    return body;
}

static const struct scope *described(struct debug *debug, struct scope *scope)
{
    if (!scope->is_described) {
        Dwarf_Attribute attribute;
        scope->function = functions_describe(&debug->functions, &scope->die);
        scope->call_file =
            functions_file(&debug->functions, dwarf_attr(&scope->die, DW_AT_call_file, &attribute));
        scope->call_line = attribute_number(dwarf_attr(&scope->die, DW_AT_call_line, &attribute));
        scope->is_described = true;
    }
    return scope;
}

/* gcc splits a ".part" off a function, and may inline it back as if the function's first line called it. */
static bool is_own_piece(const struct scope *scope, const struct scope *parent)
{
    return scope->function.name == parent->function.name && scope->function.line == parent->function.line &&
           scope->call_line == parent->function.line;
}

/* `frame` comes with the file and line of the address. */
static void add_chain(struct debug *debug, struct body *body, uint64_t address, struct symbol_frame frame,
                      symbol_frames *frames)
{
    const struct span *innermost = spans_latest(&body->spans, address);
    for (uint32_t index = innermost ? innermost->item : 0;;) {
        const struct scope *scope = described(debug, &body->scopes.items[index]);
        const struct function *function = &scope->function;
        struct symbol_frame named = {
            .name = function->name,
            .file = frame.file,
            .line = frame.line,
            .function_file = function->file,
            .function_line = function->line,
            .signature = function->signature,
        };
        if (!index) {
            if (function->prefers_symbol && frame.name)
                named.name = frame.name;
            if (!named.name || !named.function_file)
                named.function_address = frame.function_address;
            array_push(frames, named);
            return;
        }
        if (!is_own_piece(scope, described(debug, &body->scopes.items[scope->parent]))) {
            if (named.name)
                array_push(frames, named);
            frame.file = scope->call_file;
            frame.line = scope->call_line;
        }
        index = scope->parent;
    }
}

static struct unit *find_unit(struct debug *debug, uint64_t address)
{
    if (!debug->files.own.dwarf)
        return NULL;
    if (!debug->has_all_units && !spans_first(&debug->spans, address))
        read_other_units(debug);
    /* Of the units that each hold a copy of an inline function, the linker kept the first one's. */
    struct unit *unit = NULL;
    for (const struct span *span = spans_first(&debug->spans, address); span;
         span = spans_next(&debug->spans, span, address))
        if (!unit || debug->units.items[span->item].offset < unit->offset)
            unit = &debug->units.items[span->item];
    return unit;
}

enum debug_damage debug_find(struct debug *debug, uint64_t address, const struct symbol_frame *symbol,
                             symbol_frames *frames)
{
    if (!debug->files.own.dwarf)
        return DAMAGE_IN_FILE;
    struct unit *unit = find_unit(debug, address);
    struct symbol_frame frame = *symbol;
    struct body *body = NULL;
    bool is_readable = !unit || open_unit(debug, unit);
    if (unit && is_readable) {
        lines_find(unit->lines, address, &frame);
        frame.is_partial = unit->lacks_split;
        body = open_body(debug, unit, first_body(debug, unit, address));
    }
    if (body)
        add_chain(debug, body, address, frame, frames);
    else if (!is_readable || !symbol->name ||
             !debug_find_as(debug, address, symbol, false, frames)) /* A thunk. */
        array_push(frames, frame);
    if (debug->files.own.is_damaged || debug->files.shared.is_damaged)
        return DAMAGE_IN_FILE;
    return is_readable ? DAMAGE_NONE : DAMAGE_IN_UNIT;
}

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
        if (depth < MAX_DEPTH && (tag == DW_TAG_namespace || tag == DW_TAG_module))
            find_definitions(debug, unit, &die, depth + 1, last);
    }
}

/* The assembler makes a function of each alias. */
static void read_definitions(struct debug *debug, struct unit *unit)
{
    if (!unit->has_definitions && open_unit(debug, unit) &&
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
    struct unit *unit = find_unit(debug, address);
    return unit && open_unit(debug, unit) && !unit->lacks_split &&
           (!anywhere || cursor_left(&debug->files.own.all[SECTION_INFO].bytes) <= MOST_SEARCHED_BYTES);
}

static struct definition *find_definition(struct debug *debug, uint64_t address, const char *symbol,
                                          bool anywhere)
{
    anywhere = anywhere && debug_can_define(debug, address, true);
    if (anywhere && !debug->has_all_units)
        read_other_units(debug);
    struct unit *home = find_unit(debug, address);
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
    struct symbol_frame frame = *symbol;
    frame.file = frame.function_file = described(debug, &whole)->function.file;
    frame.function_line = whole.function.line;
    if (had_code(definition))
        lines_find(unit->lines, address, &frame);
    const struct span *span = first_body(debug, unit, address);
    while (span && debug->bodies.items[span->item].die.addr != definition->die.addr)
        span = spans_next(&unit->spans, span, address);
    struct body bare = { .scopes = { &whole, 1, 1 } };
    add_chain(debug, open_body(debug, unit, span) ?: &bare, address, frame, frames);
    return true;
}

bool debug_lacks_code(struct debug *debug, uint64_t address, uint64_t other)
{
    const struct span *span = spans_first(&debug->spans, other);
    uint32_t claimant = span ? span->item + 1 : 0;
    struct unit *unit = find_unit(debug, address);
    return unit && (!claimant || unit == &debug->units.items[claimant - 1]) && open_unit(debug, unit) &&
           !first_body(debug, unit, other);
}

struct site_search {
    const struct ranges *ranges;
    uint64_t end;
    bool is_jump;
    Dwarf_Die site;
    uint64_t distance; /* From where the nearest so far says it is. */
    void *last;
};

/* A site gives where its instruction ends, except that clang gives where a jump starts. */
static void find_site(struct site_search *search, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && die.addr > search->last;
         end = dwarf_siblingof(&die, &die)) {
        search->last = die.addr;
        int tag = dwarf_tag(&die);
        if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) {
            if (depth < MAX_DEPTH)
                find_site(search, &die, depth + 1);
            continue;
        }
        Dwarf_Attribute found;
        Dwarf_Addr address;
        int name = tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc;
        bool fits = ranges_read_address(search->ranges, dwarf_attr(&die, name, &found), &address)
                        ? address == search->end
                        : search->is_jump &&
                              ranges_read_address(search->ranges, dwarf_attr(&die, DW_AT_call_pc, &found),
                                                  &address) &&
                              address < search->end;
        if (fits && search->end - address < search->distance) {
            search->site = die;
            search->distance = search->end - address;
        }
    }
}

struct debug_callee debug_find_callee(struct debug *debug, uint64_t address, bool is_jump)
{
    struct unit *unit = find_unit(debug, address);
    const struct span *span = unit && open_unit(debug, unit) ? first_body(debug, unit, address) : NULL;
    if (!span)
        return (struct debug_callee){ 0 };
    struct site_search search = { &unit->ranges, address + 1, is_jump, .distance = MOST_JUMP_BYTES + 1 };
    find_site(&search, &debug->bodies.items[span->item].die, 0);
    Dwarf_Attribute found;
    Dwarf_Die origin;
    if (!search.site.addr || !attribute_follow(&debug->files,
                                               dwarf_attr(&search.site, DW_AT_call_origin, &found)
                                                   ?: dwarf_attr(&search.site, DW_AT_abstract_origin, &found),
                                               &origin))
        return (struct debug_callee){ 0 };
    return (struct debug_callee){ functions_linkage(&debug->functions, &origin),
                                  !dwarf_hasattr(&origin, DW_AT_declaration) };
}
