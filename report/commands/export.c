#include "report/commands/commands.h"
#include "report/query/notes.h"

#include <unistd.h>

static bool build_stacks(struct stacks *stacks, struct profile *profile, const struct options *options,
                         struct error *err)
{
    const struct metric *metric = query_metric(&options->query, profile);
    if (options->format->shows_timers && profile->modes == MODE_TIMERS && !options->query.metric) {
        /* The timers are all there is to show, so the stacks stay empty. */
        *stacks = (struct stacks){ .profile = profile, .query = &options->query, .metric = metric };
        if (!selection_make(&stacks->selection, profile, &options->query, err))
            return false;
        stacks_fill(stacks, options->format->granularity);
        return true;
    }
    if (!stacks_build(stacks, profile, &options->query, metric, options->format->granularity, err))
        return false;
    if (!unit_count(metric->unit, stacks->total))
        notes_on_nothing(stacks);
    stacks_keep_largest(stacks, options->query.rows);
    return true;
}

static enum outcome write_export(struct profile *profile, const struct options *options, struct error *err)
{
    struct stacks stacks;
    FILE *out = build_stacks(&stacks, profile, options, err) ? output_open(options, err) : NULL;
    bool is_refused = out && options->format->binary && isatty(fileno(out));
    if (out && !is_refused)
        options->format->write(&stacks, out);
    bool ok = output_close(out, options, true, err);
    stacks_free(&stacks);
    if (is_refused)
        return misused(err, "%s is not for a terminal: name a file with -o", options->format->name);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome export_run(const struct options *options, struct error *err)
{
    if (!options->format)
        return misused(err, "export needs a format, such as -f %s", formats[0].name);
    if ((options->query.with_source || options->query.source_dirs.count) && !options->format->shows_source)
        return misused(err, "only -f html can hold source text");
    if (options->query.source_dirs.count && !options->query.with_source)
        return misused(err, "--source-dir needs --source, which puts the text into the page");
    return with_profile(options, 0, write_export, err);
}
