/* debug.c: finds the unit, the function and the inlined copies that have an address. */
#include <dwarf.h>

#include "symbolize/dwarf/units.h"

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
void debug_read_other_units(struct debug *debug)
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

bool debug_open_unit(struct debug *debug, struct unit *unit)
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

const struct span *debug_first_body(struct debug *debug, struct unit *unit, uint64_t address)
{
    const struct span *span;
    while (!(span = spans_first(&unit->spans, address)) && unit->reach < REACH_ALL) {
        unit->reach++;
        spans_free(&unit->spans);
        find_bodies(debug, unit, &unit->top, 0, &(void *){ NULL });
    }
    return span;
}

struct body *debug_open_body(struct debug *debug, struct unit *unit, const struct span *span)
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
void debug_add_chain(struct debug *debug, struct body *body, uint64_t address, struct symbol_frame frame,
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

/* gcc gives the body of an OpenMP directive no line, but begins its code with the directive's. */
static void find_directive(struct debug *debug, struct unit *unit, struct body *body)
{
    struct function *function = (struct function *)&described(debug, body->scopes.items)->function;
    if (function->file || !function->name || !strstr(function->name, "._omp_fn."))
        return;
    /* A cold part comes second. */
    struct spans parts = { 0 };
    struct symbol_frame entry = { 0 };
    if (ranges_add(&unit->ranges, &body->die, &parts, 0))
        lines_find(lines_of_first_rows(unit->lines), parts.all.items->start, &entry);
    spans_free(&parts);
    function->file = entry.file;
    function->line = entry.line;
}

struct unit *debug_unit_of(struct debug *debug, uint64_t address)
{
    if (!debug->files.own.dwarf)
        return NULL;
    if (!debug->has_all_units && !spans_first(&debug->spans, address))
        debug_read_other_units(debug);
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
    struct unit *unit = debug_unit_of(debug, address);
    struct symbol_frame frame = *symbol;
    struct body *body = NULL;
    bool is_readable = !unit || debug_open_unit(debug, unit);
    if (unit && is_readable) {
        lines_find(unit->lines, address, &frame);
        frame.is_partial = unit->lacks_split;
        body = debug_open_body(debug, unit, debug_first_body(debug, unit, address));
    }
    if (body)
        find_directive(debug, unit, body);
    if (body)
        debug_add_chain(debug, body, address, frame, frames);
    else if (!is_readable || !symbol->name ||
             !debug_find_as(debug, address, &frame, false, frames)) /* A thunk. */
        array_push(frames, frame);
    if (debug->files.own.is_damaged || debug->files.shared.is_damaged)
        return DAMAGE_IN_FILE;
    return is_readable ? DAMAGE_NONE : DAMAGE_IN_UNIT;
}
