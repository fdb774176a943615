#include "report/commands/commands.h"
#include "report/model/files.h"
#include "report/model/notes.h"

static bool show_metrics(struct profile *profile, const struct options *options, FILE *out, struct error *err)
{
    if (profile->modes == MODE_TIMERS && options->view == views && !options->metric)
        return timing_show(profile, options, out, err);
    bool ok = true, shown = false;
    if (!options_next_metric(options, profile, NULL))
        profile_note(profile, "nothing to show: the profile has %s",
                     profile->modes & MODE_TIMERS ? "only timers; try --view timing" : "no costs");
    for (const struct metric *metric = NULL;
         ok && (metric = options_next_metric(options, profile, metric));) {
        struct stacks stacks;
        ok = stacks_build(&stacks, profile, &options->filter, metric, options->view->grain, err);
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

enum outcome report_run(const struct options *options, struct error *err)
{
    struct profile profile;
    bool ok =
        profile_open(&profile, options->arguments.items, options->arguments.count, &options->filter, err);
    if (ok) {
        FILE *out = output_open(options, err);
        profile_view *show = options->view->show_profile ? options->view->show_profile : show_metrics;
        ok = output_close(out, options, out && show(&profile, options, out, err), err);
    }
    if (ok)
        output_notes(&profile, NULL);
    profile_free(&profile);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}
