#include "report/model/loader.h"
#include "report/text/text.h"

#include <inttypes.h>

/* The text that tells one build of one module from all others. */
static const char *module_identity(struct loader *loader, const struct record_module *from, const char *path)
{
    char *build = text_hex(from->build_id.data, from->build_id.size);
    /* A perf map's process id and a script's numbers mean nothing outside their recording. */
    bool is_local = from->kind == SYMBOL_JIT || from->kind == SYMBOL_SCRIPT;
    uint64_t variant = is_local ? loader->file.identity : *build ? 0 : from->modified_ns;
    const char *identity = profile_format(loader->profile, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %s %s",
                                          from->kind, variant, *build ? 0 : from->file_size, build, path);
    free(build);
    return identity;
}

static void load_module(struct loader *loader, const struct record_module *from)
{
    struct profile *profile = loader->profile;
    const char *path = profile_text(profile, from->path.data, from->path.size);
    uint32_t *id = idmap_at(&loader->modules, 0, (uintptr_t)module_identity(loader, from, path));
    if (!*id) {
        size_t size = from->build_id.size;
        struct module module = {
            .path = path,
            .name = profile_string(profile, path_last_part(path)),
            .file = { .kind = from->kind,
                      .path = profile_raw_text(profile, from->path.data, from->path.size),
                      .build_id = size ? xmemdup(from->build_id.data, size, size) : NULL,
                      .build_id_size = size,
                      .file_size = from->file_size,
                      .modified_ns = from->modified_ns },
        };
        *id = profile->modules.count;
        array_push(&profile->modules, module);
    }
    array_push(&loader->file.modules, *id);
}

static void load_location(struct loader *loader, const struct record_location *from)
{
    uint32_t module = loader->file.modules.items[from->module];
    uint32_t *id = idmap_at(&loader->locations, module, from->address);
    /* One file may define an address twice, to give it two names. */
    if (!*id || *id >= loader->file.first_location)
        *id = profile_add_location(loader->profile, module, from->address);
    array_push(&loader->file.locations, *id);
}

static void load_node(struct loader *loader, const struct record_node *from)
{
    struct load_file *file = &loader->file;
    struct tree *nodes = &loader->profile->nodes;
    uint32_t parent = load_node_id(loader, from->parent), location = file->locations.items[from->location];
    if (loader->merges)
        array_push(&file->nodes, tree_child(nodes, parent, location));
    else
        tree_append(nodes, parent, location);
}

void load_unknown_node(struct loader *loader)
{
    tree_child(&loader->profile->nodes, 0, profile_add_location(loader->profile, 0, MARKER_UNKNOWN));
}

static void load_function(struct loader *loader, const struct record_function *from)
{
    struct load_file *file = &loader->file;
    struct function function = { .name = file->strings.items[0],
                                 .linkage = file->raw_strings.items[from->name],
                                 .file = file->strings.items[from->file],
                                 .line = from->line,
                                 .module = file->modules.items[from->module],
                                 .address = from->address };
    array_push(&file->functions, profile_function(loader->profile, &function));
}

static void load_name(struct loader *loader, const struct record_name *from)
{
    struct profile *profile = loader->profile;
    struct location *location = &profile->locations.items[loader->file.locations.items[from->location]];
    if (!location->module || !from->count || (location->count && location->quality > from->quality))
        return;
    location->quality = MIN(from->quality, SYMBOL_DEBUG);
    if (from->count > location->count) {
        location->first = profile->chains.count;
        array_extend(&profile->chains, profile->chains.count + from->count);
    }
    location->count = from->count;
    location->wrappers = MIN(from->wrappers, from->count);
    for (size_t i = 0; i < from->count; i++) {
        const struct named_frame *named = &from->frames[from->count - 1 - i];
        struct frame frame = { .file = loader->file.strings.items[named->file],
                               .function = loader->file.functions.items[named->function],
                               .line = named->line,
                               .inlined = i > 0 };
        struct function function = profile->functions.items[frame.function];
        if (!*function.linkage &&
            !function.address) { /* Nothing says which other addresses belong with it. */
            function.address = location->address;
            frame.function = profile_function(profile, &function);
        }
        profile->chains.items[location->first + i] = profile_frame(profile, &frame);
    }
}

void load_code(struct loader *loader, const struct record *record)
{
    const struct bytes *text = &record->string.text;
    switch (record->type) {
    case RECORD_MODULE:
        load_module(loader, &record->module);
        break;
    case RECORD_LOCATION:
        load_location(loader, &record->location);
        break;
    case RECORD_NODE:
        load_node(loader, &record->node);
        break;
    case RECORD_STRING:
        array_push(&loader->file.raw_strings, profile_raw_text(loader->profile, text->data, text->size));
        array_push(&loader->file.strings, profile_text(loader->profile, text->data, text->size));
        break;
    case RECORD_FUNCTION:
        load_function(loader, &record->function);
        break;
    case RECORD_NAME:
        load_name(loader, &record->name);
        break;
    default:
        break;
    }
}
