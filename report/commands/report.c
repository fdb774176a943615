#include "report/commands/commands.h"
#include "report/query/notes.h"

static bool show_metrics(struct profile *profile, const struct options *options, FILE *out, struct error *err)
{
    if (profile->modes == MODE_TIMERS && options->view == views && !options->query.metric)
        return timing_show(profile, &options->query, out, err);
    bool ok = true, shown = false;
    if (!query_next_metric(&options->query, profile, NULL))
        profile_note(profile, "nothing to show: the profile has %s",
                     profile->modes & MODE_TIMERS ? "only timers; try --view timing" : "no costs");
    for (const struct metric *metric = NULL;
         ok && (metric = query_next_metric(&options->query, profile, metric));) {
        struct stacks stacks;
        ok = stacks_build(&stacks, profile, &options->query, metric, options->view->granularity, err);
        if (ok && unit_count(metric->unit, stacks.total)) {
            if (shown && options->view != views)
                fputc('\n', out);
            options->view->show_metric(&stacks, out);
            shown = true;
        } else if (ok) {
            notes_on_nothing(&stacks);
        }
        stacks_free(&stacks);
    }
    return ok;
}

static enum outcome report(struct profile *profile, const struct options *options, struct error *err)
{
    FILE *out = output_open(options, err);
    profile_view *show = options->view->show_profile;
    bool ok =
        out && (show ? show(profile, &options->query, out, err) : show_metrics(profile, options, out, err));
    return output_close(out, options, ok, err) ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome report_run(const struct options *options, struct error *err)
{
    return with_profile(options, 0, report, err);
}
