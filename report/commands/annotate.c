#include "report/commands/commands.h"
#include "report/query/rows.h"
#include "report/views/source.h"

enum { USUAL_FUNCTIONS = 5 };

/* Functions of exactly that name if there are any, and otherwise those that it matches as a pattern. */
static bool find_functions(const struct stacks *stacks, const char *wanted, row_list *rows, struct error *err)
{
    const struct profile *profile = stacks->profile;
    struct sum *sums = stacks_sum_functions(stacks);
    pattern_list pattern = { 0 };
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
    patterns_free(&pattern);
    free(sums);
    if (ok && !rows->count)
        return error_set(err,
                         "no function with any %s matches \"%s\": `ringprof report --view top` lists them",
                         stacks->metric->title, wanted);
    return ok;
}

static void explain_no_lines(const struct profile *profile, const struct function *function,
                             struct error *err)
{
    const struct module *module = &profile->modules.items[function->module];
    if (!function->module)
        error_set(err, "%s is not a function, so it has no source", function->name);
    else if (module->file.kind == SYMBOL_JIT)
        error_set(err, "%s is generated code, and a perf map has names but no lines", function->name);
    else if (module->file.kind == SYMBOL_VDSO)
        error_set(err, "%s is the kernel's code, in the vDSO, which has no line information", function->name);
    else
        error_set(err, "%s has no line information: build %s with -g, or install its debug information",
                  function->name, module->name);
}

static bool annotate(const struct stacks *stacks, const row_list *rows, const struct options *options,
                     FILE *out, struct error *err)
{
    struct profile *profile = stacks->profile;
    struct source_lines lines;
    source_lines_collect(&lines, stacks);
    size_t shown = 0, lacking = 0;
    const struct function *first_lacking = NULL;
    array_each(row, rows) {
        if (!row->id) {
            profile_note(profile, "more functions match; -n all shows them");
        } else if (source_lines_has(&lines, row->id)) {
            fputs(shown++ ? "\n" : "", out);
            source_print(&lines, row->id, (struct sum){ .self = row->second, .total = row->value },
                         &options->query.source_dirs, out);
        } else if (!lacking++) {
            first_lacking = &profile->functions.items[row->id];
        }
    }
    source_lines_free(&lines);
    if (!first_lacking)
        return true;
    explain_no_lines(profile, first_lacking, err);
    if (shown)
        profile_note(profile, "%s", err->message);
    return shown;
}

static bool annotate_profile(struct profile *profile, const struct options *options, struct error *err)
{
    struct stacks stacks;
    row_list rows = { 0 };
    bool ok = stacks_build(&stacks, profile, &options->query, query_metric(&options->query, profile),
                           PER_LINE, err) &&
              find_functions(&stacks, options->arguments.items[0], &rows, err);
    if (ok) {
        rows_rank(&rows, rows_limit(&options->query, USUAL_FUNCTIONS));
        FILE *out = output_open(options, err);
        ok = output_close(out, options, out && annotate(&stacks, &rows, options, out, err), err);
    }
    array_free(&rows);
    stacks_free(&stacks);
    return ok;
}

enum outcome annotate_run(const struct options *options, struct error *err)
{
    const word_list *arguments = &options->arguments;
    const char *ending = arguments->count ? strrchr(arguments->items[0], '.') : NULL;
    if (!arguments->count || (ending && strcmp(ending, ".rprof") == 0)) {
        error_set(err, "annotate needs a function's name, before any file");
        return OUTCOME_MISUSED;
    }
    struct profile profile;
    bool ok = profile_open(&profile, arguments->items + 1, arguments->count - 1, &options->query, err) &&
              annotate_profile(&profile, options, err);
    if (ok)
        output_notes(&profile, NULL);
    profile_free(&profile);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}
