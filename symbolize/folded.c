#include "symbolize/folded.h"

#include "symbolize/support/demangle.h"

enum { MOST_NAMED = 3, NOT_SHARED = 1 };

void folded_free(struct folded *folded)
{
    array_each(sharing, &folded->all)
        array_free(&sharing->functions);
    array_free(&folded->all);
    idmap_free(&folded->ids);
}

/* GNU ld cannot, and the others sign their work. */
static bool linker_folds(struct folded *folded)
{
    if (!folded->knows_linker) {
        folded->linker_folds = folded->is_golds =
            image_find_section(folded->image, ".note.gnu.gold-version", &(struct section){ 0 });
        for (struct cursor in = image_bytes(folded->image, ".comment"); cursor_left(&in);) {
            const char *text = cursor_string(&in);
            folded->linker_folds |= strncmp(text, "Linker: ", 8) == 0 || strncmp(text, "mold ", 5) == 0;
        }
    }
    folded->knows_linker = true;
    return folded->linker_folds;
}

/* A constructor or a destructor has several symbols, which differ in one digit. */
static bool are_variants(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    return same && a[same] && b[same] && strchr("CD", a[same - 1]) && strchr("012", a[same]) &&
           strchr("012", b[same]) && strcmp(a + same + 1, b + same + 1) == 0;
}

static bool is_same_text(char *one, char *other)
{
    bool is_same = strcmp(one, other) == 0;
    free(one);
    free(other);
    return is_same;
}

/* The instances of a template are one row anyway. */
static bool are_one_row(const char *a, const char *b)
{
    if (a == b || !symbol_name_is_mangled(a) || !symbol_name_is_mangled(b))
        return a == b;
    if (are_variants(a, b))
        return true;
    char *brief = symbol_name_short(a);
    bool is_instance = strstr(brief, "<…>");
    return is_same_text(brief, symbol_name_short(b)) &&
           (is_instance || is_same_text(symbol_name_parameters(a), symbol_name_parameters(b)));
}

/* Only DWARF can tell a function from an alias. Without it, go by how aliases are usually made. */
static bool is_function(struct folded *folded, const struct alias *alias, uint64_t start)
{
    const char *name = alias->frame.name;
    bool is_mangled = symbol_name_is_mangled(name), is_linkers = linker_folds(folded);
    if (is_mangled ? is_linkers : alias->is_nickname)
        return is_mangled;
    if (folded->debug && debug_can_define(folded->debug, start, is_linkers))
        return debug_defines(folded->debug, start, name, is_linkers);
    return (is_linkers || alias->frame.function_file) &&
           (is_mangled || name[0] != '_' || strstr(name, "_MOD_"));
}

static bool has_several_rows(const alias_list *aliases)
{
    for (size_t i = 1; i < aliases->count; i++)
        if (!are_one_row(aliases->items[0].frame.name, aliases->items[i].frame.name))
            return true;
    return false;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct alias *)a)->frame.name, ((const struct alias *)b)->frame.name);
}

static const char *join_names(struct folded *folded, const alias_list *functions)
{
    struct intern shown = { 0 };
    char *name = xstrdup("");
    array_each(function, functions) {
        char *brief = symbol_name_short(function->frame.name);
        size_t count = shown.strings.count;
        if (intern_add(&shown, brief) > count && count < MOST_NAMED)
            name = reconcat(name, name, count ? SHARED_SEPARATOR : "", function->frame.name, NULL);
        free(brief);
    }
    size_t count = shown.strings.count;
    char *whole = count > MOST_NAMED
                      ? text_format("%s" SHARED_SEPARATOR "%zu more" SHARED_SUFFIX, name, count - MOST_NAMED)
                      : concat(name, SHARED_SUFFIX, NULL);
    const char *kept = intern_text(folded->strings, intern_add(folded->strings, whole));
    intern_free(&shown);
    free(whole);
    free(name);
    return kept;
}

/* Where a function's address may matter, gcc leaves a jump in its place, and no code in its DWARF. */
static void add_thunks(struct folded *folded, struct shared_code *sharing)
{
    alias_list thunks = { 0 };
    symbols_list_thunks(folded->symbols, sharing->start, &thunks);
    array_each(thunk, &thunks)
        if (debug_lacks_code(folded->debug, sharing->start, thunk->address) &&
            debug_defines(folded->debug, sharing->start, thunk->frame.name, false)) {
            array_push(&sharing->functions, *thunk);
            sharing->has_thunks = true;
        }
    array_free(&thunks);
}

/* gold drops the symbol of a static function that it folds, and gives its DWARF the copy's address. The units
 * that each have a weak function's are too many to open. */
static void add_dropped(struct folded *folded, struct shared_code *sharing)
{
    alias_list *functions = &sharing->functions;
    symbol_frames bodies = { 0 };
    debug_list_bodies(folded->debug, sharing->start, !functions->items->is_nickname, &bodies);
    if (bodies.count > functions->count) {
        functions->count = 0;
        array_each(body, &bodies)
            array_push(functions, (struct alias){ *body, sharing->start, false });
    }
    array_free(&bodies);
}

static uint32_t examine(struct folded *folded, uint64_t start)
{
    struct shared_code sharing = { .start = start };
    alias_list *functions = &sharing.functions;
    symbols_list_aliases(folded->symbols, start, functions);
    if (has_several_rows(functions))
        array_filter(alias, functions, is_function(folded, alias, start));
    if (folded->debug && functions->count && linker_folds(folded) && folded->is_golds)
        add_dropped(folded, &sharing);
    if (folded->debug && functions->count)
        add_thunks(folded, &sharing);
    if (!has_several_rows(functions)) {
        array_free(functions);
        return NOT_SHARED;
    }
    array_sort(functions, by_name);
    sharing.name = join_names(folded, functions);
    array_push(&folded->all, sharing);
    return folded->all.count + NOT_SHARED;
}

const struct shared_code *folded_find(struct folded *folded, uint64_t address)
{
    uint64_t start = symbols_start(folded->symbols, address);
    if (!start)
        return NULL;
    uint32_t *id = idmap_at(&folded->ids, 0, start);
    *id = *id ?: examine(folded, start);
    return *id == NOT_SHARED ? NULL : &folded->all.items[*id - NOT_SHARED - 1];
}

const struct alias *folded_function(const struct shared_code *sharing, const char *name)
{
    array_each(function, &sharing->functions)
        if (strcmp(function->frame.name, name) == 0 || are_variants(function->frame.name, name))
            return function;
    const struct alias *found = NULL;
    int count = 0;
    array_each(function, &sharing->functions) {
        char *own = symbol_name_own(function->frame.name);
        if (strcmp(own, name) == 0 && !count++)
            found = function;
        free(own);
    }
    return count == 1 ? found : NULL;
}

void folded_add_frames(struct folded *folded, const struct alias *function, uint64_t address,
                       symbol_frames *frames)
{
    if (!folded->debug ||
        !debug_find_as(folded->debug, address, &function->frame, linker_folds(folded), frames))
        array_push(frames, function->frame);
}
