#include "report/commands/commands.h"
#include "report/query/notes.h"

#include <unistd.h>

static bool build_stacks(struct stacks *stacks, struct profile *profile, const struct options *options,
                         struct error *err)
{
    const struct metric *metric = query_metric(&options->query, profile);
    if (options->format->shows_timers && profile->modes == MODE_TIMERS && !options->query.metric) {
        /* The timers are all there is to show, so the stacks stay empty. */
        if (!selection_make(&stacks->selection, profile, &options->query, err))
            return false;
        stacks_build_selected(stacks, profile, &options->query, metric, options->format->granularity,
                              stacks->selection);
        return true;
    }
    if (!stacks_build(stacks, profile, &options->query, metric, options->format->granularity, err))
        return false;
    if (!unit_count(metric->unit, stacks->total))
        notes_on_nothing(stacks);
    stacks_keep_largest(stacks, options->query.rows);
    return true;
}

static enum outcome write_stacks(const struct stacks *stacks, const struct options *options,
                                 struct error *err)
{
    FILE *out = output_open(options, err);
    if (out && options->format->binary && isatty(fileno(out))) {
        output_close(out, options, false, err);
        error_set(err, "%s is not for a terminal: name a file with -o", options->format->name);
        return OUTCOME_MISUSED;
    }
    bool ok = output_close(out, options, out && options->format->write(stacks, out, err), err);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome export_run(const struct options *options, struct error *err)
{
    if (!options->format) {
        error_set(err, "export needs a format, such as -f %s", formats[0].name);
        return OUTCOME_MISUSED;
    }
    struct profile profile;
    struct stacks stacks = { 0 };
    bool ok =
        profile_open(&profile, options->arguments.items, options->arguments.count, &options->query, err) &&
        build_stacks(&stacks, &profile, options, err);
    enum outcome outcome = ok ? write_stacks(&stacks, options, err) : OUTCOME_FAILED;
    if (outcome == OUTCOME_DONE)
        output_notes(&profile, NULL);
    stacks_free(&stacks);
    profile_free(&profile);
    return outcome;
}
