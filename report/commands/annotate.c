#include "report/views/annotate.h"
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

struct annotator {
    const struct stacks *stacks; /* Of PER_LINE. */
    struct sum *line_sums;       /* NULL: instructions are wanted. */
    struct stacks by_address;    /* Filled when it is first needed. */
    struct assembly assembly;
    struct terminal terminal;
    size_t shown;
};

static void print_heading(struct annotator *annotator, const struct row *row)
{
    const struct stacks *stacks = annotator->stacks;
    enum unit unit = stacks->metric->unit;
    fputs(annotator->shown++ ? "\n" : "", annotator->terminal.out);
    terminal_print(&annotator->terminal, STYLE_BOLD, "%s", row->name);
    fprintf(annotator->terminal.out, ": self %s, total %s, of %s%s (%s)\n", amount(unit, row->second).text,
            amount(unit, row->value).text, stacks->estimated ? "about " : "",
            amount(unit, stacks->total).text, stacks->metric->title);
}

static bool show_lines(struct annotator *annotator, const struct row *row)
{
    line_list lines = source_find_lines(annotator->stacks->profile, annotator->line_sums, row->id);
    bool has_lines = lines.count;
    if (has_lines) {
        print_heading(annotator, row);
        source_show(annotator->stacks, &lines, &annotator->terminal);
    }
    array_free(&lines);
    return has_lines;
}

static bool show_instructions(struct annotator *annotator, const struct row *row, struct error *err)
{
    const struct stacks *stacks = annotator->stacks;
    if (!annotator->assembly.stacks) {
        if (!stacks_select(&annotator->by_address, stacks->profile, stacks->query, stacks->metric, err))
            return false;
        stacks_fill(&annotator->by_address, PER_ADDRESS);
        annotator->assembly.stacks = &annotator->by_address;
    }
    annotated_list list = { 0 };
    bool ok = assembly_annotate(&annotator->assembly, row->id, &list, err);
    if (list.count) {
        print_heading(annotator, row);
        assembly_show(stacks, row->id, &list, &annotator->terminal);
    }
    annotated_free(&list);
    return ok;
}

static bool show_function(struct annotator *annotator, const struct row *row, struct error *err)
{
    if (!annotator->stacks->profile->functions.items[row->id].module)
        return error_set(err, "%s is not a function, so it has no source", row->name);
    if (annotator->line_sums && show_lines(annotator, row))
        return true;
    struct error cause;
    size_t before = annotator->shown;
    if (!show_instructions(annotator, row, &cause))
        return error_set(err, "%s %s: %s", row->name,
                         annotator->shown > before ? "has more instructions, which cannot be shown"
                         : annotator->line_sums    ? "has no line information, and cannot be disassembled"
                                                   : "cannot be disassembled",
                         cause.message);
    return true;
}

/* Fails if nothing can be shown. */
static bool show_functions(const struct stacks *stacks, const row_list *rows, bool as_instructions, FILE *out,
                           struct error *err)
{
    struct annotator annotator = { .stacks = stacks,
                                   .line_sums = as_instructions ? NULL : stacks_sum_lines(stacks),
                                   .terminal = terminal_of(out) };
    bool ok = true;
    struct error later;
    array_each(row, rows) {
        if (row->id)
            ok &= show_function(&annotator, row, ok ? err : &later);
        else
            profile_note(stacks->profile, "more functions match; -n all shows them");
    }
    if (!ok && annotator.shown)
        profile_note(stacks->profile, "%s", err->message);
    assembly_free(&annotator.assembly);
    stacks_free(&annotator.by_address);
    free(annotator.line_sums);
    return annotator.shown;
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
        ok = output_close(out, options, out && show_functions(&stacks, &rows, options->assembly, out, err),
                          err);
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
