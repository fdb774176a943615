/* source.c: ties a module's files together, and falls back to less when one of them proves damaged. */
#include <fcntl.h>

#include "symbolize/dwarf/debug.h"
#include "symbolize/elf/locate.h"
#include "symbolize/elf/symbols.h"
#include "symbolize/elf/variables.h"
#include "symbolize/golang.h"
#include "symbolize/perfmap.h"
#include "symbolize/source.h"
#include "symbolize/wrappers.h"

struct symbol_source {
    char *path;
    enum symbol_quality quality;
    struct error problem;
    struct perfmap *perfmap;
    struct image *binary, *separate, *shared; /* Each may be NULL. */
    struct image *best;                       /* One of the first two. */
    struct symbols *symbols;                  /* Made for the first address, like `debug`. */
    struct debug *debug;
    struct golang *golang;
    struct wrappers *wrappers;
    bool skips_wrappers;
    struct variables variables;
    struct intern strings; /* Frames point here. */
    symbol_frames frames;
};

bool symbol_module_matches(const struct symbol_module *module, int fd)
{
    struct image *image = image_adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), "");
    bool matches = image_is_module(image, module);
    image_close(image);
    return matches;
}

static void open_files(struct symbol_source *source, const struct symbol_module *module, int fd,
                       const struct symbol_search *search)
{
    source->binary = fd >= 0                       ? image_adopt(fd, module->path)
                     : module->kind == SYMBOL_VDSO ? image_of_vdso()
                                                   : image_open(module->path);
    if (!image_is_module(source->binary, module)) {
        image_close(source->binary);
        source->binary = NULL;
    }
    if (image_quality(source->binary) < SYMBOL_DEBUG)
        source->separate = locate_debug_file(module, source->binary, search, &source->problem);
    struct image *best = source->best = source->separate ?: source->binary;
    enum symbol_quality quality = image_quality(best);
    if (quality == SYMBOL_DEBUG)
        source->shared = locate_shared_file(best, search, &source->problem);
    source->quality =
        quality == SYMBOL_EXPORTED && image_bytes(best, ".gnu_debugdata").at ? SYMBOL_TABLE : quality;
}

struct symbol_source *symbol_source_open(const struct symbol_module *module, int fd,
                                         const struct symbol_search *search)
{
    static const struct symbol_search nowhere;
    struct symbol_source *source = xcalloc(1, sizeof *source);
    source->path = xstrdup(module->path);
    if (module->kind == SYMBOL_JIT)
        source->perfmap = perfmap_create(source->path, fd);
    else if (module->kind != SYMBOL_SCRIPT)
        open_files(source, module, fd, search ?: &nowhere);
    return source;
}

void symbol_source_close(struct symbol_source *source)
{
    if (!source)
        return;
    variables_free(&source->variables);
    wrappers_destroy(source->wrappers);
    golang_destroy(source->golang);
    debug_destroy(source->debug);
    symbols_destroy(source->symbols);
    image_close(source->shared);
    image_close(source->separate);
    image_close(source->binary);
    perfmap_destroy(source->perfmap);
    intern_free(&source->strings);
    array_free(&source->frames);
    free(source->path);
    free(source);
}

enum symbol_quality symbol_source_quality(struct symbol_source *source)
{
    if (source->perfmap)
        return perfmap_update(source->perfmap) ? SYMBOL_TABLE : SYMBOL_NOTHING;
    return source->quality;
}

const char *symbol_source_problem(const struct symbol_source *source)
{
    return source->problem.message[0] ? source->problem.message : NULL;
}

/* What is read from now on, or has just been, may be another build's. Asking the kernel is slow, so unless
 * `is_thorough`, only a read that has failed raises the question. */
static void check_files(struct symbol_source *source, bool is_thorough)
{
    struct image *images[] = { source->binary, source->separate, source->shared };
    for (size_t i = 0; i < COUNT_OF(images) && source->quality > SYMBOL_NOTHING; i++) {
        if (!images[i] || !(is_thorough || images[i]->file.failed))
            continue;
        bool was_overwritten = image_was_overwritten(images[i]);
        if (was_overwritten || images[i]->file.failed) {
            source->quality = SYMBOL_NOTHING;
            source->frames.count = 0;
            error_set(&source->problem, "%s %s", source->path,
                      was_overwritten ? "was overwritten while it was in use" : "is damaged");
        }
    }
}

static void find_chain(struct symbol_source *source, uint64_t address, const struct symbol_frame *symbol)
{
    if (!source->debug)
        source->debug = debug_create(source->best, source->shared, &source->strings);
    enum debug_damage damage = debug_find(source->debug, address, symbol, &source->frames);
    if (damage != DAMAGE_NONE)
        error_set(&source->problem, "the debug information in %s is damaged", source->best->path);
    if (damage == DAMAGE_IN_FILE) {
        source->frames.count = 0;
        source->quality = SYMBOL_TABLE;
    }
}

void symbol_source_skip_wrappers(struct symbol_source *source, bool skips)
{
    source->skips_wrappers = skips;
}

/* One of the frames of the address that is being named. */
struct inlined {
    struct symbol_source *source;
    size_t index;
};

static bool is_inside(void *context, uint64_t address)
{
    const struct inlined *inlined = context;
    const symbol_frames *own = &inlined->source->frames;
    symbol_frames other = { 0 };
    debug_find(inlined->source->debug, address, &(struct symbol_frame){ 0 }, &other);
    size_t depth = own->count - inlined->index;
    bool is_same = other.count >= depth;
    if (is_same) {
        const struct symbol_frame *ours = &own->items[inlined->index],
                                  *its = &other.items[other.count - depth];
        is_same = its[0].name == ours[0].name && its[1].line == ours[1].line;
    }
    array_free(&other);
    return is_same;
}

/* Inlined code has no arguments or result to follow, so its types must speak for them. */
static void mark_wrappers(struct symbol_source *source, uint64_t address)
{
    struct symbol_frame *frames = source->frames.items;
    size_t last = source->frames.count - 1;
    if (!source->wrappers)
        source->wrappers = wrappers_create(source->binary);
    bool is_whole = frames[last].signature != SIGNATURE_UNFIT && wrappers_pass_on(source->wrappers, address);
    for (size_t i = 0; i <= last; i++) {
        frames[i].is_wrapper = is_whole || (i < last && frames[i].signature == SIGNATURE_MALLOC &&
                                            wrappers_leave_alone(source->wrappers, address, is_inside,
                                                                 &(struct inlined){ source, i }));
        if (!frames[i].is_wrapper)
            break;
    }
}

static void look_up_in_symbols(struct symbol_source *source, uint64_t address)
{
    struct symbol_frame symbol = symbols_find(source->symbols, address);
    /* A search for a stub, which no unit has, would open them all. */
    bool is_stub = symbol.name && strstr(symbol.name, "@plt");
    if (source->quality == SYMBOL_DEBUG && !is_stub)
        find_chain(source, address, &symbol);
    if (!source->frames.count)
        array_push(&source->frames, symbol);
    if (source->binary && !is_stub && !source->skips_wrappers)
        mark_wrappers(source, address);
}

/* Each Go module has this section, if it has any. */
static bool may_be_go(const struct image *binary)
{
    struct section section = { 0 };
    return binary &&
           (!image_next_section(binary, &section) || image_find_section(binary, ".noptrdata", &section));
}

static void read_symbols(struct symbol_source *source)
{
    if (!source->symbols) {
        source->symbols = symbols_create(source->binary, source->separate, &source->strings);
        if (may_be_go(source->binary))
            source->golang = golang_create(&source->binary->file, &source->strings);
    }
}

/* Go's table comes before DWARF, so that stripping changes no name. */
static void look_up_in_files(struct symbol_source *source, uint64_t address)
{
    if (address >> 48 == SYMBOL_VARIABLE >> 48) {
        array_push(&source->frames, variables_find(&source->variables, source->binary, source->separate,
                                                   &source->strings, address));
        check_files(source, false);
        return;
    }
    read_symbols(source);
    const struct symbol_frame *frames;
    size_t count = source->golang ? golang_find(source->golang, address, &frames) : 0;
    for (size_t i = 0; i < count; i++)
        array_push(&source->frames, frames[i]);
    if (!count)
        look_up_in_symbols(source, address);
    check_files(source, false);
}

void symbol_source_resolve(struct symbol_source *source, const uint64_t *addresses, size_t count,
                           symbol_receiver *receive, void *context)
{
    if (source->perfmap)
        perfmap_update(source->perfmap);
    check_files(source, true);
    for (size_t i = 0; i < count; i++) {
        source->frames.count = 0;
        if (source->quality > SYMBOL_NOTHING)
            look_up_in_files(source, addresses[i]);
        const char *name = source->perfmap ? perfmap_find(source->perfmap, addresses[i]) : NULL;
        if (!source->frames.count)
            array_push(&source->frames, (struct symbol_frame){ .name = name });
        receive(context, i, source->frames.items, source->frames.count);
    }
}

struct image *symbol_source_code(struct symbol_source *source)
{
    struct section text; /* What was found as debug information may be a whole copy. */
    return source->binary ?: image_find_section(source->separate, ".text", &text) ? source->separate : NULL;
}

struct extent symbol_source_extent(struct symbol_source *source, uint64_t address)
{
    read_symbols(source);
    return symbols_extent(source->symbols, address);
}
