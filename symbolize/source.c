/* source.c: ties a module's files together, and falls back to less when one of them proves damaged. */
#include <fcntl.h>
#include <unistd.h>

#include "symbolize/dwarf/debug.h"
#include "symbolize/elf/locate.h"
#include "symbolize/elf/symbols.h"
#include "symbolize/guard.h"
#include "symbolize/perfmap.h"
#include "symbolize/symbolize.h"

struct symbol_source {
    char *path;
    enum symbol_quality quality;
    struct error problem;
    struct perfmap *perfmap;
    struct image *binary, *separate, *shared; /* Each may be NULL. */
    struct symbols *symbols;                  /* Made for the first address, like `debug`. */
    struct debug *debug;
    struct intern strings; /* Frames point here, never into a mapped file. */

    uint64_t address; /* The one being looked up. */
    struct symbol_frame symbol;
    symbol_frames frames;
};

struct opening {
    struct symbol_source *source;
    const struct symbol_module *module;
    int fd;
    const struct symbol_search *search;
    bool matches;
};

static void check_match(void *argument)
{
    struct opening *opening = argument;
    struct image *image = image_adopt(fcntl(opening->fd, F_DUPFD_CLOEXEC, 0), "");
    opening->matches = image_is_module(image, opening->module);
    image_close(image);
}

bool symbol_module_matches(const struct symbol_module *module, int fd)
{
    struct opening opening = { .module = module, .fd = fd };
    return guard_run(check_match, &opening) && opening.matches;
}

static struct image *open_binary(const struct symbol_module *module, int fd)
{
    struct image *image = fd >= 0                       ? image_adopt(fd, module->path)
                          : module->kind == SYMBOL_VDSO ? image_of_vdso()
                                                        : image_open(module->path);
    if (image_is_module(image, module))
        return image;
    image_close(image);
    return NULL;
}

static void open_files(void *argument)
{
    const struct opening *opening = argument;
    struct symbol_source *source = opening->source;
    source->binary = open_binary(opening->module, opening->fd);
    if (image_quality(source->binary) < SYMBOL_DEBUG)
        source->separate =
            locate_debug_file(opening->module, source->binary, opening->search, &source->problem);
    const struct image *best = source->separate ?: source->binary;
    enum symbol_quality quality = image_quality(best);
    if (quality == SYMBOL_DEBUG)
        source->shared = locate_shared_file(best, opening->search, &source->problem);
    source->quality =
        quality == SYMBOL_EXPORTED && image_bytes(best, ".gnu_debugdata").at ? SYMBOL_TABLE : quality;
}

static void lose_everything(struct symbol_source *source, const char *why)
{
    source->quality = SYMBOL_NOTHING;
    error_set(&source->problem, "%s %s", source->path, why);
}

struct symbol_source *symbol_source_open(const struct symbol_module *module, int fd,
                                         const struct symbol_search *search)
{
    static const struct symbol_search nowhere;
    struct symbol_source *source = xcalloc(1, sizeof *source);
    source->path = xstrdup(module->path);
    struct opening opening = { .source = source, .module = module, .fd = fd, .search = search ?: &nowhere };
    if (module->kind == SYMBOL_JIT)
        source->perfmap = perfmap_create(module->path, fd);
    else if (!guard_run(open_files, &opening))
        lose_everything(source, "is damaged");
    return source;
}

static void close_files(void *argument)
{
    struct symbol_source *source = argument;
    debug_destroy(source->debug);
    symbols_destroy(source->symbols);
    image_close(source->shared);
    image_close(source->separate);
    image_close(source->binary);
}

void symbol_source_close(struct symbol_source *source)
{
    if (!source)
        return;
    guard_run(close_files, source);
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

static void find_symbol(void *argument)
{
    struct symbol_source *source = argument;
    if (!source->symbols)
        source->symbols = symbols_create(source->binary, source->separate, &source->strings);
    source->symbol = symbols_find(source->symbols, source->address);
}

static void blame_dwarf(struct symbol_source *source)
{
    error_set(&source->problem, "the debug information in %s is damaged",
              (source->separate ?: source->binary)->path);
}

static void find_chain(void *argument)
{
    struct symbol_source *source = argument;
    if (!source->debug)
        source->debug = debug_create(source->separate ?: source->binary, source->shared, &source->strings);

    if (!debug_find(source->debug, source->address, &source->symbol, &source->frames))
        blame_dwarf(source);
}

static void look_up(struct symbol_source *source, uint64_t address)
{
    source->address = address;
    source->frames.count = 0;
    source->symbol =
        (struct symbol_frame){ .name = source->perfmap ? perfmap_find(source->perfmap, address) : NULL };
    if (source->quality > SYMBOL_NOTHING && !guard_run(find_symbol, source)) {
        source->symbols = NULL;
        lose_everything(source, "is damaged");
    }
    /* A search for a stub, which no unit has, would open them all. */
    bool is_stub = source->symbol.name && strstr(source->symbol.name, "@plt");
    if (source->quality == SYMBOL_DEBUG && !is_stub && !guard_run(find_chain, source)) {
        source->debug = NULL;
        source->frames.count = 0;
        source->quality = SYMBOL_TABLE;
        blame_dwarf(source);
    }
    if (!source->frames.count)
        array_push(&source->frames, source->symbol);
}

/* A mapping shows what is written to its file, so the bytes may now be another build's. */
static void check_files(void *argument)
{
    const struct symbol_source *source = argument;
    if (image_was_overwritten(source->binary) || image_was_overwritten(source->separate) ||
        image_was_overwritten(source->shared))
        guard_give_up();
}

void symbol_source_resolve(struct symbol_source *source, const uint64_t *addresses, size_t count,
                           symbol_receiver *receive, void *context)
{
    if (source->perfmap)
        perfmap_update(source->perfmap);
    if (source->quality > SYMBOL_NOTHING && !guard_run(check_files, source))
        lose_everything(source, "was overwritten while it was in use");
    for (size_t i = 0; i < count; i++) {
        look_up(source, addresses[i]);
        receive(context, i, source->frames.items, source->frames.count);
    }
}
