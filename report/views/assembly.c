/* assembly.c: a function's instructions, each with its cost, and their source beside them. */
#include "report/query/source_file.h"
#include "report/views/annotate.h"
#include "report/views/parts.h"

#include <inttypes.h>

enum {
    CONTEXT_INSTRUCTIONS = 6,
    LONGEST_ROUTINE = 200, /* That a terminal shows whole. */
    LEAST_WIDTH = 140,     /* For source beside instructions that are not cut. */
};

struct open_file {
    const char *path;
    struct source_file text;
};

struct listing {
    const struct stacks *stacks;
    const struct function *function;
    ARRAY(struct open_file) files;
    struct table table;
    bool has_totals, is_narrow;
    const struct annotation *previous; /* The row above, or NULL. */
};

static char *read_line(struct listing *listing, struct code_place place)
{
    array_each(file, &listing->files)
        if (file->path == place.file)
            return source_file_line(&file->text, place.line);
    struct profile *profile = listing->stacks->profile;
    struct source_file text = source_file_open(profile, listing->stacks->query, place.file);
    if (text.doubt)
        profile_add_note(profile, text.doubt);
    array_push(&listing->files, (struct open_file){ place.file, text });
    return read_line(listing, place);
}

/* Whether it is in the loop that the one before it is in. */
static bool loop_continues(const struct annotation *annotation)
{
    return annotation->loop == LOOP_INSIDE || annotation->loop == LOOP_LAST;
}

static bool is_same_place(struct code_place a, struct code_place b)
{
    return a.file == b.file && a.line == b.line;
}

static const char *place_with_file(struct profile *profile, struct code_place place)
{
    return *place.file && place.line ? place_text(profile, 0, place.file, place.line) : "";
}

struct source_text {
    const char *place, *text;
};

/* A row says only what differs from the one above. */
static struct source_text describe(struct listing *listing, const struct annotation *annotation)
{
    struct profile *profile = listing->stacks->profile;
    const struct annotation *previous = listing->previous;
    struct code_place place = annotation->place;
    struct source_text source = { "", "" };
    if (*place.file && place.line &&
        (!previous || !is_same_place(place, previous->place) ||
         (previous->inlined && !annotation->inlined))) {
        char *line = read_line(listing, place);
        source.place = place.file == listing->function->file ? profile_format(profile, "%u", place.line)
                                                             : place_with_file(profile, place);
        source.text = profile_string(profile, line ? line + strspn(line, " ") : NULL);
        free(line);
    }
    if (annotation->inlined && (*source.place || !previous || annotation->inlined != previous->inlined ||
                                !is_same_place(annotation->inlined_place, previous->inlined_place))) {
        char *name = symbol_name_short(annotation->inlined);
        const char *inner = place_with_file(profile, annotation->inlined_place);
        source.text = profile_format(profile, "%s%s↳ %s%s%s", source.text, *source.text ? "  " : "", name,
                                     *inner ? " " : "", inner);
        free(name);
    }
    return source;
}

static void add_remark(struct listing *listing, const char *loop_mark, const char *text)
{
    enum { LOOP_COLUMN = 5 };
    for (size_t column = 0; column < listing->table.column_count; column++)
        table_cell(&listing->table, STYLE_CYAN,
                   column == LOOP_COLUMN       ? loop_mark
                   : column == LOOP_COLUMN + 1 ? text
                                               : "");
}

static void add_instruction(struct listing *listing, const struct instruction *it,
                            const struct annotation *annotation)
{
    static const char *const loop_marks[] = { "", "┌", "│", "└", "↺" };
    const struct stacks *stacks = listing->stacks;
    struct profile *profile = stacks->profile;
    struct source_text source = describe(listing, annotation);
    if (listing->is_narrow && (*source.place || *source.text)) {
        add_remark(listing, loop_marks[loop_continues(annotation) ? LOOP_INSIDE : LOOP_NONE],
                   profile_format(profile, "; %s%s%s", source.place, *source.place ? "  " : "", source.text));
        source = (struct source_text){ "", "" };
    }
    table_share(&listing->table, stacks, annotation->sum.self);
    table_share(&listing->table, stacks, listing->has_totals ? annotation->sum.total : 0);
    table_cell(&listing->table, STYLE_DIM, profile_format(profile, "%" PRIx64, it->address));
    table_cell(&listing->table, STYLE_CYAN, loop_marks[annotation->loop]);
    table_cell(&listing->table,
               annotation->is_own ? share_style(annotation->sum.total, stacks->total) : STYLE_DIM,
               profile_string(profile, it->text));
    table_cell(&listing->table, STYLE_DIM, source.place);
    table_cell(&listing->table, annotation->is_own ? STYLE_PLAIN : STYLE_DIM, source.text);
    listing->previous = annotation;
    if (!it->is_known)
        profile_note(profile,
                     "Capstone does not know the instructions that are shown as bytes: `objdump -d` may");
}

static void add_gap(struct listing *listing, size_t count)
{
    if (count) {
        add_remark(listing, "", profile_format(listing->stacks->profile, "⋮ %zu more", count));
        listing->previous = NULL;
    }
}

/* Those that matter, each with the whole of its loop and a few neighbours. The caller frees the result. */
static bool *choose_instructions(const struct annotated *code, bool only_costly)
{
    size_t count = code->routine.instructions.count;
    const struct annotation *all = code->annotations;
    bool *shown = xcalloc(count, sizeof *shown);
    for (size_t i = 0; i < count; i++) {
        if (only_costly ? !all[i].sum.total : !all[i].is_own)
            continue;
        size_t first = i;
        while (loop_continues(&all[first]))
            first--;
        while (i + 1 < count && loop_continues(&all[i + 1]))
            i++;
        first -= MIN(first, CONTEXT_INSTRUCTIONS);
        memset(shown + first, true, MIN(count, i + 1 + CONTEXT_INSTRUCTIONS) - first);
    }
    return shown;
}

static void print_routine(struct listing *listing, const struct annotated *code,
                          const struct terminal *terminal)
{
    struct profile *profile = listing->stacks->profile;
    const struct routine *routine = &code->routine;
    size_t count = routine->instructions.count, skipped = 0;
    listing->table = TABLE(SHARES("self"), SHARES("total"), NUMBERS("address"), NUMBERS(NULL), TEXTS(NULL),
                           NUMBERS("line"), TEXTS(NULL));
    listing->previous = NULL;
    listing->has_totals = false;
    for (size_t i = 0; i < count; i++)
        listing->has_totals |= code->annotations[i].sum.total != code->annotations[i].sum.self;
    bool *shown = choose_instructions(code, terminal->width != SIZE_MAX && count > LONGEST_ROUTINE &&
                                                listing->stacks->query->rows != INT32_MAX);
    for (size_t i = 0; i < count; i++) {
        if (shown[i]) {
            add_gap(listing, skipped);
            add_instruction(listing, &routine->instructions.items[i], &code->annotations[i]);
        }
        skipped = shown[i] ? 0 : skipped + 1;
    }
    add_gap(listing, skipped);
    free(shown);
    terminal_print(terminal, STYLE_CYAN, "%s%s in %s\n", code->is_host ? "inlined into " : "",
                   routine->name ? profile_string(profile, routine->name) : listing->function->name,
                   profile->modules.items[code->module].path);
    table_print(&listing->table, terminal);
}

void assembly_show(const struct stacks *stacks, uint32_t function, const annotated_list *list,
                   const struct terminal *terminal)
{
    struct listing listing = { .stacks = stacks,
                               .function = &stacks->profile->functions.items[function],
                               .is_narrow = terminal->width < LEAST_WIDTH };
    array_each(code, list)
        print_routine(&listing, code, terminal);
    const struct module *module = &stacks->profile->modules.items[list->items->module];
    if (!listing.files.count && !list->items->has_debug && module->file.kind == SYMBOL_ELF)
        profile_note(stacks->profile,
                     "to see the source too, build %s with -g, or install its debug information",
                     module->name);
    array_each(file, &listing.files)
        source_file_close(&file->text);
    array_free(&listing.files);
}
