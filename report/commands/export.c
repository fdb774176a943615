#include "report/commands/commands.h"
#include "report/model/files.h"
#include "report/model/notes.h"

#include <unistd.h>

static bool write_export(struct profile *profile, const struct options *options, struct error *err)
{
    const struct metric *metric = options_metric(options, profile);
    struct stacks stacks;
    bool ok = stacks_build(&stacks, profile, &options->filter, metric, options->format->grain, err);
    if (ok) {
        if (!unit_count(metric->unit, stacks.total))
            notes_on_nothing(&stacks);
        stacks_keep_largest(&stacks, options->filter.rows);
        FILE *out = output_open(options, err);
        ok = output_close(out, options, out && options->format->write(&stacks, out, err), err);
    }
    stacks_free(&stacks);
    return ok;
}

enum outcome export_run(const struct options *options, struct error *err)
{
    if (!options->format) {
        error_set(err, "export needs a format, such as -f %s", formats[0].name);
        return OUTCOME_MISUSED;
    }
    if (options->format->binary && !options->output && isatty(STDOUT_FILENO)) {
        error_set(err, "%s is not for a terminal: name a file with -o", options->format->name);
        return OUTCOME_MISUSED;
    }
    struct profile profile;
    bool ok =
        profile_open(&profile, options->arguments.items, options->arguments.count, &options->filter, err) &&
        write_export(&profile, options, err);
    if (ok)
        output_notes(&profile, NULL);
    profile_free(&profile);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}
