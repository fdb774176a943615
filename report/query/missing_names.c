/* missing_names.c: says once which modules lack names, and how to get them. */
#include "report/query/notes.h"

enum {
    LEAST_SHARE = 100, /* A module matters from one part in this many. */
    MOST_LISTED = 6,
};

enum lack { LACK_NONE, LACK_SYMBOLS, LACK_FILE, LACK_PERF_MAP, LACK_COUNT };

static const struct {
    const char *before, *after;
} messages[LACK_COUNT] = {
    [LACK_SYMBOLS] = { "some functions have no names, because symbols were stripped from ",
                       ": install the debug packages, pass --debug-dir or set DEBUGINFOD_URLS, and report "
                       "again" },
    [LACK_FILE] = { "some functions have no names, because these files were gone, damaged or rebuilt: ",
                    "; pass --debug-dir with a folder that holds the build that ran" },
    [LACK_PERF_MAP] = { "generated code has no names without its lines in ", "" },
};

/* What to put before `ringprof record`, by how the name of one of the runtime's modules starts. */
static const struct {
    const char *module, *settings;
} runtimes[] = {
    { "node", "NODE_OPTIONS='--perf-basic-prof --interpreted-frames-native-stack' " },
    { "libnode.", "NODE_OPTIONS='--perf-basic-prof --interpreted-frames-native-stack' " },
    { "libjvm.", "JAVA_TOOL_OPTIONS='-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                 "-XX:+DumpPerfMapAtExit' " },
};

static const char *advise_on_generated_code(struct profile *profile)
{
    const char *settings = "";
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        for (size_t id = 1; id < profile->modules.count; id++)
            if (strncmp(profile->modules.items[id].name, runtimes[i].module, strlen(runtimes[i].module)) ==
                    0 &&
                !strstr(settings, runtimes[i].settings))
                settings = profile_format(profile, "%s%s", settings, runtimes[i].settings);
    return *settings ? profile_format(profile, ": run %sringprof record COMMAND", settings)
                     : ": have its runtime write that perf map, or a jitdump file";
}

static enum lack lack_of(const struct profile *profile, uint32_t module)
{
    if (profile->modules.items[module].file.kind == SYMBOL_JIT)
        return LACK_PERF_MAP;
    array_each(location, &profile->locations)
        if (location->module == module && location->quality > SYMBOL_NOTHING)
            return LACK_SYMBOLS;
    return LACK_FILE;
}

/* Takes the place of the note for an earlier metric, whose modules it lists too. */
static void write_note(struct profile *profile, enum lack lack)
{
    char *list = xstrdup("");
    size_t count = 0;
    array_each(module, &profile->modules)
        if (module->lack == lack && count++ < MOST_LISTED)
            list = reconcat(list, list, count > 1 ? ", " : "", module->name, NULL);
    const char *more =
        count > MOST_LISTED ? profile_format(profile, " and %zu more", count - MOST_LISTED) : "";
    const char *after = lack == LACK_PERF_MAP ? advise_on_generated_code(profile) : messages[lack].after;
    const char *text = profile_format(profile, "%s%s%s%s", messages[lack].before, list, more, after);
    free(list);
    array_each(note, &profile->notes) {
        if (strncmp(*note, text, strlen(messages[lack].before)) == 0) {
            *note = text;
            return;
        }
    }
    profile_add_note(profile, text);
}

void notes_on_missing_names(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    int64_t *unnamed = xcalloc(profile->modules.count, sizeof *unnamed);
    array_each(node, &stacks->nodes) {
        const struct function *function = &profile->functions.items[node->function];
        if (!*function->linkage)
            unnamed[function->module] += node->self;
    }
    for (uint32_t id = 1; id < profile->modules.count; id++) {
        struct module *module = &profile->modules.items[id];
        if (!module->lack && unnamed[id] > stacks->total / LEAST_SHARE) {
            module->lack = lack_of(profile, id);
            write_note(profile, module->lack);
        }
    }
    free(unnamed);
}
