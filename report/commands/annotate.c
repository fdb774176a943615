#include "report/commands/commands.h"

enum { USUAL_FUNCTIONS = 5 };

/* Functions of exactly that name if there are any, and otherwise those that it matches as a pattern. */
static bool find_functions(const struct stacks *stacks, const char *wanted, row_list *rows, struct error *err)
{
    const struct profile *profile = stacks->profile;
    struct sum *sums = stacks_sum_functions(stacks);
    static pattern_list pattern;
    bool ok = true;
    for (int pass = 0; pass < 2 && !rows->count && (!pass || (ok = patterns_add(&pattern, wanted, err)));
         pass++) {
        for (uint32_t id = 1; id < profile->functions.count; id++) {
            const struct function *function = &profile->functions.items[id];
            if (sums[id].total &&
                (pass ? patterns_match(&pattern, function->name)
                      : strcmp(function->name, wanted) == 0 || strcmp(function->linkage, wanted) == 0))
                array_push(rows, (struct row){ function->name, id, sums[id].total, sums[id].self });
        }
    }
    free(sums);
    if (ok && !rows->count)
        return error_set(err,
                         "no function with any %s matches \"%s\": `ringprof report --view top` lists them",
                         stacks->metric->title, wanted);
    return ok;
}

static enum outcome annotate(struct profile *profile, const struct options *options, struct error *err)
{
    struct stacks stacks;
    row_list rows = { 0 };
    bool ok = stacks_build(&stacks, profile, &options->query, query_metric(&options->query, profile),
                           PER_LINE, err) &&
              find_functions(&stacks, options->arguments.items[0], &rows, err);
    if (ok) {
        rows_rank(&rows, rows_limit(&options->query, USUAL_FUNCTIONS));
        FILE *out = output_open(options, err);
        ok = output_close(out, options, out && source_show(&stacks, &rows, out, err), err);
    }
    array_free(&rows);
    stacks_free(&stacks);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome annotate_run(const struct options *options, struct error *err)
{
    const word_list *arguments = &options->arguments;
    const char *ending = arguments->count ? strrchr(arguments->items[0], '.') : NULL;
    if (!arguments->count || (ending && strcmp(ending, ".rprof") == 0))
        return misused(err, "annotate needs a function's name, before any file");
    return with_profile(options, 1, annotate, err);
}
