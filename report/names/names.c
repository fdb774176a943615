#include "report/names/names.h"

#include "report/names/charge.h"
#include "report/names/parallel.h"
#include "report/names/wrappers.h"
#include "report/text/text.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

struct batch {
    struct profile *profile;
    struct symbol_source *source;
    enum symbol_quality quality;
    id_list locations;
};

static void receive(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    struct batch *batch = context;
    if (symbol_source_problem(batch->source)) /* Damage comes to light only as the files are read. */
        batch->quality = symbol_source_quality(batch->source);
    uint32_t id = batch->locations.items[index];
    const struct location *location = &batch->profile->locations.items[id];
    /* A debug file without its binary knows neither the PLT nor the bounds of functions with no symbol. */
    enum symbol_quality quality = symbol_quality_of(frames, batch->quality);
    bool says_more =
        quality > location->quality && (frames[count - 1].name || frames[count - 1].function_address);
    if (!location->count || says_more)
        profile_name_location(batch->profile, id, quality, frames, count);
}

static void name_module(struct batch *batch, const struct module *module, const struct symbol_search *search)
{
    batch->source = symbol_source_open(&module->file, -1, search);
    batch->quality = symbol_source_quality(batch->source);
    uint64_t *addresses = xmalloc(batch->locations.count * sizeof *addresses);
    size_t count = 0;
    array_each(id, &batch->locations) {
        const struct location *location = &batch->profile->locations.items[*id];
        if (!location->count || location->quality < batch->quality) {
            addresses[count] = location->address;
            batch->locations.items[count++] = *id;
        }
    }
    symbol_source_resolve(batch->source, addresses, count, receive, batch);
    if (symbol_source_problem(batch->source))
        profile_note(batch->profile, "%s", symbol_source_problem(batch->source));
    symbol_source_close(batch->source);
    free(addresses);
}

/* The perf map of a process that has ended may be another's by now. */
static bool may_gain(const struct profile *profile, const struct location *location)
{
    return !location->count || (location->quality < SYMBOL_DEBUG &&
                                profile->modules.items[location->module].file.kind != SYMBOL_JIT);
}

static void name_locations(struct profile *profile, const word_list *debug_dirs, bool ask_servers)
{
    const char **folders = xcalloc(debug_dirs->count + 1, sizeof *folders);
    for (size_t i = 0; i < debug_dirs->count; i++) {
        folders[i] = debug_dirs->items[i];
        if (access(folders[i], R_OK) != 0)
            profile_note(profile, "cannot read --debug-dir %s: %s", folders[i], strerror(errno));
    }
    struct symbol_search search = { .debug_dirs = folders, .debuginfod = ask_servers };
    struct batch *batches = xcalloc(profile->modules.count, sizeof *batches);
    for (uint32_t id = 1; id < profile->locations.count; id++)
        if (may_gain(profile, &profile->locations.items[id]))
            array_push(&batches[profile->locations.items[id].module].locations, id);
    for (size_t id = 0; id < profile->modules.count; id++) {
        batches[id].profile = profile;
        if (id && batches[id].locations.count)
            name_module(&batches[id], &profile->modules.items[id], &search);
        array_free(&batches[id].locations);
    }
    free(batches);
    restore_calls(profile, &search);
    free(folders);
}

static const char *name_of(struct profile *profile, const struct function *function, bool raw)
{
    const struct module *module = &profile->modules.items[function->module];
    if (module->file.kind == SYMBOL_JIT)
        return profile_string(profile, *function->linkage ? function->linkage : JIT_NAME);
    if (module->file.kind == SYMBOL_SCRIPT)
        return *function->linkage
                   ? profile_format(profile, "%s (%s)", function->linkage, path_last_part(function->file))
                   : module->name;
    if (!*function->linkage)
        return profile_format(profile, "%s+0x%" PRIx64, module->name, function->address);
    char *name = raw ? symbol_name_whole(function->linkage) : symbol_name_short(function->linkage);
    const char *kept = profile_string(profile, name);
    free(name);
    return kept;
}

void names_prepare(struct profile *profile, const word_list *debug_dirs, bool ask_servers, bool raw)
{
    name_locations(profile, debug_dirs, ask_servers);
    for (size_t id = MARKER_LIMIT + 1; id < profile->functions.count; id++)
        profile->functions.items[id].name = name_of(profile, &profile->functions.items[id], raw);
    charge_classify(profile);
    wrappers_spare_cases(profile);
    if (!raw)
        fold_interpreters(profile);
    name_waits(profile, raw);
    estimate_locks(profile);
    bool is_parallel = has_parallel_runtime(profile);
    if (is_parallel && !raw)
        name_regions(profile);
    distinct_functions(profile, raw);
    if (is_parallel)
        tell_activities(profile, raw);
}

uint8_t *names_find_uses(const struct profile *profile)
{
    uint8_t *uses = xcalloc(profile->functions.count, sizeof *uses);
    array_each(location, &profile->locations)
        for (uint32_t i = 0; i < location->count; i++)
            uses[location_frame(profile, location, i)->function] |= i ? USE_INLINED : USE_CALLED;
    return uses;
}
