/* leaks.c: the view of the blocks that were not freed. */
#include "report/query/leaks.h"
#include "report/query/notes.h"
#include "report/views/lost.h"
#include "report/views/parts.h"
#include "report/views/views.h"

struct leak_report {
    struct profile *profile;
    const struct query *query;
    struct terminal terminal;
    bool *suppressed; /* By recorded stack. */
    struct blocks kept_by_runtime, kept_quiet;
};

/* Returns the program's own blocks by node, and counts the others in the report. The caller frees the result.
 */
static struct blocks *sort_blocks(struct leak_report *report, const struct stacks *stacks)
{
    int64_t *bytes = stacks_sum_recorded(stacks, COLUMN_LIVE),
            *counts = stacks_sum_recorded(stacks, COLUMN_LIVE_BLOCKS);
    struct blocks *own = xcalloc(stacks->nodes.count, sizeof *own);
    for (uint32_t id = 1; id < report->profile->nodes.nodes.count; id++) {
        if (!stacks->node_of[id])
            continue;
        enum left_kind kind =
            leaks_set_aside(report->profile, report->query, report->suppressed, id, LEFT_LIVE);
        add_blocks(kind == LEFT_SET_APART    ? &report->kept_by_runtime
                   : kind == LEFT_SUPPRESSED ? &report->kept_quiet
                                             : &own[stacks->node_of[id]],
                   bytes[id], counts[id]);
    }
    free(bytes);
    free(counts);
    return own;
}

static void print_section(struct leak_report *report, const struct stacks *stacks, const char *reason)
{
    struct profile *profile = report->profile;
    FILE *out = report->terminal.out;
    struct blocks *own = sort_blocks(report, stacks), all = { 0 };
    row_list rows = { 0 };
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        add_blocks(&all, own[id].bytes, own[id].count);
        if (own[id].bytes)
            array_push(&rows, (struct row){ stacks_name(stacks, id), id, own[id].bytes, own[id].count });
    }
    if (rows.count)
        terminal_print(&report->terminal, STYLE_BOLD, "%s: %s%s",
                       left_kind_names[reason ? LEFT_LIVE : LEFT_NOT_FREED],
                       stacks->estimated ? "about " : "", blocks_text(profile, all));
    else
        terminal_print(&report->terminal, STYLE_BOLD, "%s%s", reason ? "No live blocks" : "No leaks",
                       stacks->estimated ? " among the sampled blocks" : "");
    fprintf(out, "%s%s\n", !reason ? "" : rows.count ? ", as " : "; ", reason ? reason : "");

    if (all.bytes > stacks->total / 2) /* Otherwise it would be about blocks that are set apart. */
        notes_on_missing_names(stacks);
    size_t count = rows.count, limit = rows_limit(report->query, USUAL_STACKS);
    rows_rank(&rows, limit);
    array_each(row, &rows) {
        fputc('\n', out);
        if (row->id) {
            terminal_print(&report->terminal, share_style(row->value, all.bytes), "%s\n",
                           blocks_text(profile, own[row->id]));
            print_allocation(stacks, row->id, &report->terminal);
            add_blocks(&own[0], 0, own[row->id].count);
        } else {
            fprintf(out, "%s: [other], from %zu more stack%s\n",
                    blocks_text(profile, (struct blocks){ row->value, all.count - own[0].count }),
                    count - limit, count - limit == 1 ? "" : "s");
        }
    }
    array_free(&rows);
    free(own);
}

/* Returns whether there is any process of that kind. */
static bool show_processes(struct leak_report *report, bool exited, bool after_another)
{
    struct profile *profile = report->profile;
    struct stacks stacks;
    stacks_select(&stacks, profile, report->query, metric_of(COLUMN_LIVE), &(struct error){ "" });
    bool *kept = stacks.selection.processes;
    uint32_t first = 0, count = 0;
    for (uint32_t id = profile->processes.count; id--;) {
        kept[id] &= id && !leaks_lists_lost(profile, report->query, id) &&
                    exited == !leaks_why_still_live(profile, report->query, id);
        first = kept[id] ? id : first;
        count += kept[id];
    }
    selection_trim_threads(&stacks.selection, profile);
    stacks_fill(&stacks, PER_LINE);
    if (count && (stacks.total || !after_another)) {
        const char *others =
            count > 1 ? profile_format(profile, ", and %u more did not exit normally", count - 1) : "";
        notes_on_stacks(&stacks);
        if ((exited || profile->processes.items[first].ending == ENDING_QUICK) &&
            profile->modes & MODE_LEAKS && leaks_can_list_lost(report->query))
            profile_note(profile,
                         "%s %s, so it was not scanned: blocks that are not freed may still be reachable",
                         process_label(profile, first), leaks_why_unscanned(profile, first));
        fputs(after_another ? "\n" : "", report->terminal.out);
        print_section(report, &stacks,
                      exited ? NULL
                             : profile_format(profile, "%s %s%s", process_label(profile, first),
                                              leaks_why_still_live(profile, report->query, first), others));
    }
    stacks_free(&stacks);
    return count;
}

bool leaks_show(struct profile *profile, const struct query *query, FILE *out, struct error *err)
{
    struct stacks stacks;
    bool ok = stacks_select(&stacks, profile, query, metric_of(COLUMN_LIVE), err);
    stacks_free(&stacks);
    struct leak_report report = { .profile = profile, .query = query, .terminal = terminal_of(out) };
    if (!ok || !(report.suppressed = suppressions_apply(&query->suppressions, profile, err)))
        return false;
    bool has_shown = leaks_can_list_lost(query) && lost_show(profile, query, &report.terminal);
    has_shown |= show_processes(&report, true, has_shown);
    show_processes(&report, false, has_shown);
    if (report.kept_by_runtime.bytes || report.kept_quiet.bytes)
        fputc('\n', out);
    if (report.kept_quiet.bytes)
        fprintf(out, "Suppressed: %s\n", blocks_text(profile, report.kept_quiet));
    if (report.kept_by_runtime.bytes)
        fprintf(out, "Set apart: %s that the C and C++ libraries keep (--raw lists them)\n",
                blocks_text(profile, report.kept_by_runtime));
    free(report.suppressed);
    return true;
}
