#include "report/commands/commands.h"
#include "report/names/names.h"
#include "report/query/losses.h"
#include "report/text/terminal.h"

const struct diff_format diff_formats[] = {
    { .name = "text", .summary = "the functions that changed most", .write = diff_text_write },
    { .name = "html", .summary = "one page with a differential flame graph", .write = diff_html_write },
    { 0 },
};

/* --fail-above must not pass because a part of the run is missing, or because a filter has a slip in it. */
static bool check_comparable(const struct stacks sides[SIDE_COUNT], struct error *err)
{
    struct error why;
    for (int side = 0; side < SIDE_COUNT; side++)
        if (!losses_check_complete(&sides[side], &why))
            return error_set(err, "--fail-above cannot judge %s: %s",
                             sides[side].profile->recordings.items[1].path, why.message);
    if (!sides[SIDE_BASE].total && !sides[SIDE_NEW].total && query_narrows(sides->query))
        return error_set(err, "the filters leave nothing of either profile for --fail-above to judge");
    return true;
}

static bool exceeds_threshold(const struct comparison *comparison, double limit)
{
    const struct metric *metric = comparison->sides[SIDE_BASE]->metric;
    const struct change *whole = comparison->functions.items,
                        *worst = &(struct change){ .name = whole->name };
    int64_t base = whole->self[SIDE_BASE], growth = change_growth(whole);
    if ((long double)growth * 100 <= (long double)base * limit)
        return false;
    array_each(change, &comparison->functions)
        if (change != whole && change_growth(change) > change_growth(worst))
            worst = change;
    say("%s grew by %s, more than the %g%% allowed; most of all in %s (%s)%s", metric->title,
        base ? percentage(growth, base).text : amount(metric->unit, growth).text, limit, worst->name,
        signed_amount(metric->unit, change_growth(worst)).text,
        growth <= comparison->total_noise ? ", though a longer run would tell it from noise" : "");
    return true;
}

static enum outcome write_comparison(struct stacks sides[SIDE_COUNT], const struct options *options,
                                     struct error *err)
{
    struct comparison comparison;
    comparison_build(&comparison, &sides[SIDE_BASE], &sides[SIDE_NEW]);
    FILE *out = output_open(options, err);
    if (out)
        options->diff_format->write(&comparison, out);
    bool ok = output_close(out, options, true, err);
    for (int side = 0; ok && side < SIDE_COUNT; side++)
        output_notes(sides[side].profile, side == SIDE_BASE ? "base" : "new");
    bool exceeds = ok && options->has_threshold && exceeds_threshold(&comparison, options->fail_above);
    comparison_free(&comparison);
    return exceeds ? OUTCOME_EXCEEDED : ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

static enum outcome compare(struct profile profiles[SIDE_COUNT], const struct options *options,
                            struct error *err)
{
    const struct metric *first = query_metric(&options->query, &profiles[SIDE_BASE]), *shared = first;
    while (!options->query.metric && shared && !(shared->modes & profiles[SIDE_NEW].modes))
        shared = metric_next_default(profiles[SIDE_BASE].modes, shared);
    names_share(&profiles[SIDE_BASE], &profiles[SIDE_NEW]);
    struct stacks sides[SIDE_COUNT] = { 0 };
    bool ok = true;
    for (int side = 0; ok && side < SIDE_COUNT; side++)
        ok = stacks_build(&sides[side], &profiles[side], &options->query, shared ?: first, PER_CHARGED, err);
    ok = ok && (!options->has_threshold || check_comparable(sides, err));
    enum outcome outcome = ok ? write_comparison(sides, options, err) : OUTCOME_FAILED;
    for (int side = 0; side < SIDE_COUNT; side++)
        stacks_free(&sides[side]);
    return outcome;
}

enum outcome diff_run(const struct options *options, struct error *err)
{
    if (options->arguments.count != SIDE_COUNT)
        return misused(err, "diff needs two files, BASE and NEW");
    struct profile profiles[SIDE_COUNT] = { 0 };
    bool ok = true;
    for (int side = 0; ok && side < SIDE_COUNT; side++)
        ok = profile_open(&profiles[side], &options->arguments.items[side], 1, &options->query, err);
    enum outcome outcome = ok ? compare(profiles, options, err) : OUTCOME_FAILED;
    for (int side = 0; side < SIDE_COUNT; side++)
        profile_free(&profiles[side]);
    return outcome;
}
