#include "report/names/names.h"

#include <inttypes.h>

struct batch {
    struct profile *profile;
    enum symbol_quality quality;
    id_list locations;
    ARRAY(uint64_t) addresses;
};

static void receive(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    struct batch *batch = context;
    profile_name_location(batch->profile, batch->locations.items[index], batch->quality, frames, count);
}

static void resolve(struct batch *batch, const struct module *module, const struct symbol_search *search)
{
    struct symbol_source *source = symbol_source_open(&module->file, -1, search);
    batch->quality = symbol_source_quality(source);
    symbol_source_resolve(source, batch->addresses.items, batch->addresses.count, receive, batch);
    if (symbol_source_problem(source))
        profile_note(batch->profile, "%s", symbol_source_problem(source));
    symbol_source_close(source);
}

static void name_locations(struct profile *profile, const struct filter *filter)
{
    const char **folders = xcalloc(filter->debug_dirs.count + 1, sizeof *folders);
    for (size_t i = 0; i < filter->debug_dirs.count; i++)
        folders[i] = filter->debug_dirs.items[i];
    struct batch *batches = xcalloc(profile->modules.count, sizeof *batches);
    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];
        if (!location->count) {
            array_push(&batches[location->module].locations, id);
            array_push(&batches[location->module].addresses, location->address);
        }
    }
    for (size_t id = 1; id < profile->modules.count; id++) {
        batches[id].profile = profile;
        if (batches[id].locations.count)
            resolve(&batches[id], &profile->modules.items[id],
                    &(struct symbol_search){ .debug_dirs = folders });
        array_free(&batches[id].locations);
        array_free(&batches[id].addresses);
    }
    free(batches);
    free(folders);
}

static const char *name_of(struct profile *profile, const struct function *function, bool raw)
{
    if (!*function->linkage)
        return profile_format(profile, "%s+0x%" PRIx64, profile->modules.items[function->module].name,
                              function->address);
    char *name = raw ? symbol_name_whole(function->linkage) : symbol_name_short(function->linkage);
    const char *kept = profile_text(profile, name, strlen(name));
    free(name);
    return kept;
}

void names_prepare(struct profile *profile, const struct filter *filter)
{
    name_locations(profile, filter);
    for (size_t id = MARKER_LIMIT + 1; id < profile->functions.count; id++)
        profile->functions.items[id].name = name_of(profile, &profile->functions.items[id], filter->raw);
}

void names_note_missing(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    int64_t *unnamed = xcalloc(profile->modules.count, sizeof *unnamed), total = 0;
    uint32_t worst = 0;
    array_each(node, &stacks->nodes) {
        const struct function *function = &profile->functions.items[node->function];
        if (node->self && !*function->linkage) {
            total += node->self;
            if ((unnamed[function->module] += node->self) > unnamed[worst])
                worst = function->module;
        }
    }
    if (total > stacks->total / 20)
        profile_note(profile,
                     "some functions have no names, most of all in %s: install its debug information",
                     profile->modules.items[worst].name);
    free(unnamed);
}
