/* threads.c: the views `threads` and `processes`. */
#include "report/query/groups.h"
#include "report/query/ranks.h"
#include "report/query/states.h"
#include "report/views/parts.h"
#include "report/views/views.h"

enum { USUAL_ROWS = 30, BAR_WIDTH = 20, MOST_CALLS = 5 };

static struct group *group_shares(const struct stacks *stacks, bool by_process)
{
    const struct profile *profile = stacks->profile;
    struct groups groups = { 0 };
    for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share);)
        groups_add(&groups, by_process ? profile->threads.items[share.thread].process : share.thread,
                   stacks->nodes.items[share.node].function, share.value);
    return groups_finish(&groups, by_process ? profile->processes.count : profile->threads.count);
}

static void table_states(struct table *table, const struct states *states)
{
    int64_t parts[] = { states->running_ns, states->ready_ns, states->blocked_ns },
            life_ns = parts[0] + parts[1] + parts[2];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        table_cell(table, STYLE_PLAIN, life_ns ? percentage(parts[i], life_ns).text : "");
}

void threads_show(const struct stacks *stacks, FILE *out)
{
    struct profile *profile = stacks->profile;
    struct group *groups = group_shares(stacks, false);
    row_list rows = { 0 };
    for (uint32_t id = 0; id < profile->threads.count; id++)
        if (id ? stacks->selection.threads[id] : groups[id].value != 0)
            array_push(&rows,
                       (struct row){ id ? thread_label(profile, id) : "[unknown]", id, groups[id].value, 0 });
    rows_rank(&rows, rows_limit(stacks->query, USUAL_ROWS));

    struct states *states = states_of_threads(profile, &stacks->selection);
    struct table table =
        TABLE(SHARES(stacks->metric->name), NUMBERS("running"), NUMBERS("waiting for a CPU"),
              NUMBERS("blocked"), TEXTS("thread"), TEXTS("process"), TEXTS("hottest function"));
    array_each(row, &rows) {
        const struct thread *thread = &profile->threads.items[row->id];
        bool needs_process = row->id && profile->processes.count > 2 && !(thread->flags & THREAD_MAIN);
        table_share(&table, stacks, row->value);
        table_states(&table, &states[row->id]);
        table_cell(&table, STYLE_PLAIN, row->name);
        table_cell(&table, STYLE_PLAIN, needs_process ? process_label(profile, thread->process) : "");
        table_cell(&table, STYLE_CYAN, row->id ? group_hottest_text(profile, &groups[row->id]) : "");
    }
    print_table(stacks, &table, out);
    array_free(&rows);
    free(states);
    free(groups);
}

/* By its place from the most work on. NULL if it is left out: both ends of the spread are what matters. */
static const struct rank *shown_rank(const struct stacks *stacks, const struct ranks *ranks, size_t place)
{
    size_t count = ranks->list.count, limit = rows_limit(stacks->query, USUAL_ROWS);
    return place >= (limit + 1) / 2 && place + limit / 2 < count ? NULL
                                                                 : &ranks->list.items[count - 1 - place];
}

static void print_below(struct table *table, FILE *out)
{
    fputc('\n', out);
    struct terminal terminal = terminal_of(out);
    table_print(table, &terminal);
}

static void print_ranks(const struct stacks *stacks, const struct ranks *ranks, FILE *out)
{
    enum unit unit = stacks->metric->unit;
    struct table table = TABLE(NUMBERS("rank"), NUMBERS(stacks->metric->name), NUMBERS(ranks->work_title),
                               NUMBERS("from median"), TEXTS("host"), TEXTS(NULL));
    for (size_t i = 0; i < ranks->list.count; i++) {
        const struct rank *rank = shown_rank(stacks, ranks, i);
        if (!rank)
            continue;
        table_cell(&table, STYLE_PLAIN, profile_format(stacks->profile, "%lld", (long long)rank->number));
        table_cell(&table, STYLE_PLAIN, amount(unit, rank->value).text);
        table_cell(&table, STYLE_PLAIN, ranks->work_title ? amount(unit, rank->work).text : "");
        table_cell(&table, share_style(rank->work - ranks->median_work, ranks->median_work),
                   ranks->median_work
                       ? signed_percentage(rank->work - ranks->median_work, ranks->median_work).text
                       : "");
        table_cell(&table, STYLE_PLAIN, rank->host);
        table_cell(&table, STYLE_DIM,
                   bar(rank->work, ranks->list.items[ranks->list.count - 1].work, BAR_WIDTH).text);
    }
    print_below(&table, out);
}

/* The calls with the most time in all ranks together, and "[other]". */
static row_list choose_calls(const struct profile *profile, const struct ranks *ranks)
{
    int64_t *sums = xcalloc(profile->functions.count, sizeof *sums);
    array_each(rank, &ranks->list)
        array_each(call, &rank->calls)
            sums[call->id] += call->value;
    row_list calls = { 0 };
    for (uint32_t id = 1; id < profile->functions.count; id++)
        if (sums[id])
            array_push(&calls, (struct row){ function_name(profile, id), id, sums[id], 0 });
    free(sums);
    rows_rank(&calls, MOST_CALLS);
    return calls;
}

static void print_calls(const struct stacks *stacks, const struct ranks *ranks, FILE *out)
{
    row_list calls = choose_calls(stacks->profile, ranks);
    if (!calls.count)
        return;
    struct table table = TABLE(NUMBERS("rank"));
    array_each(call, &calls)
        table.columns[table.column_count++] = (struct table_column)NUMBERS(call->name);
    for (size_t i = 0; i < ranks->list.count; i++) {
        const struct rank *rank = shown_rank(stacks, ranks, i);
        if (!rank)
            continue;
        int64_t values[MOST_CALLS + 1] = { 0 };
        array_each(call, &rank->calls) {
            size_t column = 0;
            while (column + 1 < calls.count && calls.items[column].id != call->id)
                column++;
            values[column] += call->value;
        }
        table_cell(&table, STYLE_PLAIN, profile_format(stacks->profile, "%lld", (long long)rank->number));
        for (size_t column = 0; column < calls.count; column++)
            table_cell(&table, STYLE_PLAIN, amount(stacks->metric->unit, values[column]).text);
    }
    print_below(&table, out);
    array_free(&calls);
}

static const char *short_ending(struct profile *profile, uint32_t id)
{
    const struct process *process = &profile->processes.items[id];
    switch (process->ending) {
    case ENDING_EXIT:
    case ENDING_QUICK:
        return profile_format(profile, "exit %u", process->status);
    case ENDING_SIGNAL:
        return process->status ? process_ending_text(profile, id) + strlen("was killed by ") : "killed";
    case ENDING_EXEC:
        return "exec";
    default:
        return "running";
    }
}

static void add_process(struct table *table, const struct stacks *stacks, const struct row *row)
{
    struct profile *profile = stacks->profile;
    const struct process *process = &profile->processes.items[row->id];
    uint64_t heap = process->peaks[stacks->query->space].bytes, resident = process->peak_resident_bytes;
    bool failed = process->ending == ENDING_SIGNAL || process->status;
    table_share(table, stacks, row->value);
    table_cell(table, STYLE_PLAIN, row->id ? duration(process->end_ns - process->start_ns).text : "");
    table_cell(table, STYLE_PLAIN, resident ? byte_size(resident).text : "");
    table_cell(table, STYLE_PLAIN,
               heap && stacks->metric->charge == CHARGE_ALLOCATION ? byte_size(heap).text : "");
    table_cell(table, failed ? STYLE_RED : STYLE_PLAIN, row->id ? short_ending(profile, row->id) : "");
    table_cell(table, STYLE_PLAIN, row->name);
    table_cell(table, STYLE_DIM, process->arguments);
}

void processes_show(const struct stacks *stacks, FILE *out)
{
    struct profile *profile = stacks->profile;
    struct group *groups = group_shares(stacks, true);
    row_list rows = { 0 };
    for (uint32_t id = 0; id < profile->processes.count; id++)
        if (id ? stacks->selection.asked_processes[id] : groups[id].value != 0)
            array_push(&rows, (struct row){
                                  id ? process_label(profile, id) : "[unknown]", id, groups[id].value,
                                  (int64_t)profile->processes.items[id].peaks[stacks->query->space].bytes });
    rows_rank(&rows, rows_limit(stacks->query, USUAL_ROWS));
    free(groups);

    struct table table =
        TABLE(SHARES(stacks->metric->name), NUMBERS("elapsed"), NUMBERS("resident"),
              NUMBERS(profile_format(profile, "%s peak", memory_kinds[stacks->query->space].name)),
              NUMBERS("ending"), TEXTS("process"), TEXTS("arguments"));
    array_each(row, &rows)
        add_process(&table, stacks, row);
    array_free(&rows);
    print_table(stacks, &table, out);

    struct ranks ranks = ranks_measure(stacks);
    if (ranks.list.count)
        print_ranks(stacks, &ranks, out);
    print_calls(stacks, &ranks, out);
    ranks_free(&ranks);
}
