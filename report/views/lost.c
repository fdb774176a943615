#include "report/views/lost.h"

#include "report/query/notes.h"
#include "report/query/rows.h"

enum { USUAL_FRAMES = 8, USUAL_HANGING = 3 };

const char *blocks_text(struct profile *profile, struct blocks blocks)
{
    return profile_format(profile, "%s in %s", amount(UNIT_BYTES, blocks.bytes).text,
                          plural(blocks.count, "block").text);
}

void print_allocation(const struct stacks *stacks, uint32_t node, const struct terminal *terminal)
{
    struct profile *profile = stacks->profile;
    struct table table = TABLE(NUMBERS(NULL), TEXTS(NULL), TEXTS(NULL));
    bool done = false;
    for (int depth = 0; node && !done; node = stacks->nodes.items[node].parent, depth++) {
        const struct frame *frame = &profile->frames.items[stacks->nodes.items[node].frame];
        bool cut = depth == USUAL_FRAMES && !stacks->query->raw;
        table_cell(&table, STYLE_DIM, depth ? "from" : "at");
        table_cell(&table, STYLE_PLAIN, cut ? "…" : stacks_name(stacks, node));
        table_cell(&table, STYLE_CYAN,
                   cut ? "" : place_text(profile, frame->function, frame->file, frame->line));
        done = cut || is_entry_point(stacks, node);
    }
    table_print(&table, terminal);
}

/* By node of the stacks. */
struct loss {
    struct blocks own, hanging;
};

struct lost_report {
    struct stacks stacks;
    const struct terminal *terminal;
    struct loss *losses;
    struct blocks all, suppressed;
};

static bool is_chosen(const struct stacks *stacks, const struct leak *leak)
{
    return stacks->selection.threads[leak->thread] && stacks->selection.timers[leak->timer];
}

static uint32_t node_of(const struct stacks *stacks, const struct leak *leak)
{
    return is_chosen(stacks, leak) && !leak->is_suppressed
               ? stacks->node_of[stacks->profile->costs.items[leak->cost].node]
               : 0;
}

/* Blocks whose holder the query leaves out stand by themselves. */
static void add_up(struct lost_report *report)
{
    const struct stacks *stacks = &report->stacks;
    report->losses = xcalloc(stacks->nodes.count, sizeof *report->losses);
    array_each(leak, &stacks->profile->leaks) {
        uint32_t node = node_of(stacks, leak), holder = stacks->node_of[leak->holder];
        if (is_chosen(stacks, leak) && leak->is_suppressed)
            add_blocks(&report->suppressed, leak->bytes, leak->blocks);
        if (!node)
            continue;
        add_blocks(&report->all, leak->bytes, leak->blocks);
        add_blocks(holder ? &report->losses[holder].hanging : &report->losses[node].own, leak->bytes,
                   leak->blocks);
    }
}

static void print_hanging(const struct lost_report *report, const id_list *leaks)
{
    const struct stacks *stacks = &report->stacks;
    struct profile *profile = stacks->profile;
    struct idmap places = { 0 };
    row_list rows = { 0 };
    array_each(id, leaks) {
        const struct leak *leak = &profile->leaks.items[*id];
        uint32_t node = node_of(stacks, leak), *place = idmap_at(&places, 0, stacks->nodes.items[node].frame);
        if (!*place || !rows.count) {
            array_push(&rows, (struct row){ stacks_name(stacks, node), node, 0, 0 });
            *place = rows.count;
        }
        rows.items[*place - 1].value += leak->bytes;
        rows.items[*place - 1].second += leak->blocks;
    }
    rows_rank(&rows, rows_limit(stacks->query, USUAL_HANGING));
    array_each(row, &rows) {
        const struct frame *frame = &profile->frames.items[stacks->nodes.items[row->id].frame];
        terminal_print(report->terminal, STYLE_DIM, "  holds ");
        fprintf(report->terminal->out, "%s from %s  ",
                row->id ? blocks_text(profile, (struct blocks){ row->value, row->second })
                        : amount(UNIT_BYTES, row->value).text,
                row->name);
        terminal_print(report->terminal, STYLE_CYAN, "%s\n",
                       row->id ? place_text(profile, frame->function, frame->file, frame->line) : "");
    }
    array_free(&rows);
    idmap_free(&places);
}

static void print_losses(const struct lost_report *report)
{
    const struct stacks *stacks = &report->stacks;
    struct profile *profile = stacks->profile;
    row_list rows = { 0 };
    id_list *hanging = xcalloc(stacks->nodes.count, sizeof *hanging);
    for (uint32_t id = 0; id < profile->leaks.count; id++)
        if (node_of(stacks, &profile->leaks.items[id]))
            array_push(&hanging[stacks->node_of[profile->leaks.items[id].holder]], id);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        const struct loss *loss = &report->losses[id];
        if (loss->own.count || loss->hanging.count)
            array_push(&rows,
                       (struct row){ stacks_name(stacks, id), id, loss->own.bytes + loss->hanging.bytes,
                                     loss->own.count + loss->hanging.count });
    }
    size_t count = rows.count, limit = rows_limit(stacks->query, USUAL_STACKS);
    rows_rank(&rows, limit);
    int64_t blocks_left = report->all.count;
    array_each(row, &rows) {
        const struct loss *loss = &report->losses[row->id];
        if (!row->id) {
            fprintf(report->terminal->out, "\n%s: [other], from %s\n",
                    blocks_text(profile, (struct blocks){ row->value, blocks_left }),
                    plural((int64_t)(count - limit), "more stack").text);
            continue;
        }
        blocks_left -= row->second;
        terminal_print(report->terminal, share_style(row->value, report->all.bytes), "\n%s%s%s\n",
                       blocks_text(profile, loss->own), loss->hanging.count ? ", and hanging from that " : "",
                       loss->hanging.count ? blocks_text(profile, loss->hanging) : "");
        print_allocation(stacks, row->id, report->terminal);
        print_hanging(report, &hanging[row->id]);
    }
    for (uint32_t id = 0; id < stacks->nodes.count; id++)
        array_free(&hanging[id]);
    free(hanging);
    array_free(&rows);
}

/* Live blocks are known only from the start of the first file. */
static void print_reachable(struct lost_report *report)
{
    struct stacks *stacks = &report->stacks;
    struct profile *profile = stacks->profile;
    for (uint32_t id = 1; id < profile->processes.count; id++)
        if (stacks->selection.processes[id] && profile->processes.items[id].unseen_frees.partial)
            return;
    stacks_fill_with(stacks, PER_LINE, stacks_sum_recorded(stacks, COLUMN_LIVE));
    struct blocks reachable = { stacks_sum_column(stacks, COLUMN_LIVE),
                                stacks_sum_column(stacks, COLUMN_LIVE_BLOCKS) };
    array_each(leak, &profile->leaks)
        if (is_chosen(stacks, leak) && stacks->node_of[profile->costs.items[leak->cost].node])
            add_blocks(&reachable, -leak->bytes, -leak->blocks);
    fprintf(report->terminal->out, "Reachable: %s%s\n", blocks_text(profile, reachable),
            reachable.count ? ", not freed but still in use (--metric live lists all that is left)" : "");
}

bool lost_show(struct profile *profile, const struct query *query, const struct terminal *terminal)
{
    struct lost_report report = { .terminal = terminal };
    struct stacks *stacks = &report.stacks;
    bool is_any = false;
    if (profile->modes & MODE_LEAKS &&
        stacks_select(stacks, profile, query, metric_of(COLUMN_LOST), &(struct error){ "" }))
        for (uint32_t id = 0; id < profile->processes.count; id++)
            is_any |= stacks->selection.processes[id] &= profile->processes.items[id].is_scanned;
    if (is_any) {
        selection_trim_threads(&stacks->selection, profile);
        int64_t *counts =
            xcalloc(profile->nodes.nodes.count, sizeof *counts); /* A block may have no bytes. */
        array_each(leak, &profile->leaks)
            counts[profile->costs.items[leak->cost].node] +=
                is_chosen(stacks, leak) && !leak->is_suppressed ? leak->bytes + !leak->bytes : 0;
        stacks_fill_with(stacks, PER_LINE, counts);
        notes_on_stacks(stacks);
        notes_on_missing_names(stacks);
        add_up(&report);
        terminal_print(terminal, STYLE_BOLD, "%s%s\n", report.all.count ? "Lost: " : "No leaks",
                       report.all.count ? blocks_text(profile, report.all) : "");
        print_losses(&report);
        fputc('\n', terminal->out);
        if (report.suppressed.count)
            fprintf(terminal->out, "Suppressed: %s\n", blocks_text(profile, report.suppressed));
        print_reachable(&report);
    }
    free(report.losses);
    stacks_free(stacks);
    return is_any;
}
