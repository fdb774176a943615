/* summary.c: the view that `record` ends with. */
#include "report/query/losses.h"
#include "report/query/regions.h"
#include "report/query/states.h"
#include "report/query/timings.h"
#include "report/text/screen.h"
#include "report/views/parts.h"
#include "report/views/views.h"

#include <unistd.h>

enum {
    SCREEN_ROWS = 10, /* For functions, shared among the metrics. */
    LEAST_ROWS = 3,
    USUAL_CLUSTERS = 5,
    USUAL_REGIONS = 5,
    FEW_SAMPLES = 100,
    NOTICEABLE_NS = 100000000,
};

/* When the screen is too small, the lines with the highest of these go first. */
enum {
    SPARE_CLUSTER = 4, /* Times its place among the clusters. */
    SPARE_FIRST_PATH = 5,
    SPARE_ROW = 10, /* Times the number of rows above it. */
    SPARE_COMMAND = 15,
    SPARE_BLANK = 22,
    SPARE_PATH = 25,
};

struct summary {
    struct profile *profile;
    const struct query *query;
    struct selection selection;
    struct screen screen;
    uint64_t cpu_ns;
    uint32_t to_annotate; /* The hottest function that has source lines, in the first metric. */
    bool any_cost, has_stall, has_regions;
};

static void start_section(struct summary *summary)
{
    screen_mark(&summary->screen, 0, 0);
    fputc('\n', summary->screen.terminal.out);
    screen_mark(&summary->screen, SPARE_BLANK, 0);
}

static void print_rows(struct summary *summary, struct table *table)
{
    screen_mark(&summary->screen, 0, 0);
    table_print(table, &summary->screen.terminal);
    screen_mark(&summary->screen, 0, SPARE_ROW);
}

static const char *counted(struct profile *profile, size_t count, const char *many)
{
    return count > 1 ? profile_format(profile, ", %s %s", amount(UNIT_COUNT, (int64_t)count).text, many) : "";
}

static size_t count_threads(const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    size_t *listed = xcalloc(profile->processes.count, sizeof *listed), count = 0;
    for (uint32_t id = 1; id < profile->threads.count; id++)
        listed[profile->threads.items[id].process] +=
            summary->selection.threads[id] && profile->threads.items[id].tid;
    for (uint32_t id = 1; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.items[id];
        size_t all = summary->query->threads.count ? listed[id] : MAX(listed[id], process->threads ?: 1);
        if (summary->selection.processes[id] && all)
            count += all - (process->ending == ENDING_EXEC); /* One goes on in the next program. */
    }
    free(listed);
    return count;
}

static void print_run(struct summary *summary)
{
    struct profile *profile = summary->profile;
    uint64_t user_ns = 0, system_ns = 0, resident = 0;
    size_t processes = 0, threads = count_threads(summary), chosen = 0;
    uint32_t program = profile->recordings.items[1].program;
    for (uint32_t id = 1; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.items[id];
        if (!summary->selection.processes[id])
            continue;
        program = chosen++ || summary->selection.processes[program] ? program : id;
        processes += process->ending != ENDING_EXEC;
        user_ns += process->user_ns;
        system_ns += process->system_ns;
        resident = MAX(process->peak_resident_bytes, resident);
    }
    summary->cpu_ns = user_ns + system_ns;

    FILE *out = summary->screen.terminal.out;
    program = process_after_execs(profile, program);
    terminal_print(&summary->screen.terminal, STYLE_BOLD, "%s", process_label(profile, program));
    fprintf(out, " %s%s%s%s\n", process_ending_text(profile, program),
            counted(profile, profile->recordings.count - 1, "files"),
            counted(profile, processes, "processes"),
            counted(profile, threads > processes ? threads : 0, "threads"));
    fprintf(out, "wall %s, user %s, system %s, peak memory %s%s\n",
            duration(profile->end_ns - profile->begin_ns).text, duration(user_ns).text,
            duration(system_ns).text, byte_size(resident).text, processes > 1 ? " (largest)" : "");
}

static const char *heading_details(const struct summary *summary, const struct stacks *stacks)
{
    struct profile *profile = summary->profile;
    enum column column = stacks->metric->column;
    if (column == COLUMN_TIME) {
        int64_t samples = stacks_sum_column(stacks, COLUMN_SAMPLES);
        if (!samples && !query_narrows(summary->query))
            profile_note(profile, "it used too little CPU time to be sampled");
        else if (samples < FEW_SAMPLES && !query_narrows(summary->query))
            profile_note(profile, "too few samples (%lld) to trust the shares: run it for longer%s",
                         (long long)samples, profile->why_tick_only ? "" : ", or raise -F");
        return profile_format(profile, " in %s", plural(samples, "sample").text);
    }
    if (column == COLUMN_WALL && stacks->total)
        return profile_format(profile, ", %s of it blocked",
                              percentage(stacks_sum_column(stacks, COLUMN_BLOCKED), stacks->total).text);
    if (column == COLUMN_LOCK_WAIT)
        return profile_format(profile, " in %s",
                              plural(stacks_sum_column(stacks, COLUMN_LOCK_COUNT), "wait").text);
    if (column != COLUMN_BYTES)
        return "";
    bool *chosen = xmemdup(stacks->selection.processes, profile->processes.count, profile->processes.count);
    uint64_t peak = peaks_choose(profile, COLUMN_PEAK, summary->query->space, chosen).bytes;
    free(chosen);
    int64_t calls = stacks_sum_column(stacks, COLUMN_CALLS);
    return profile_format(profile, " in %s, at most %s at once", plural(calls, "call").text,
                          byte_size(peak).text);
}

static void print_functions(struct summary *summary, const struct stacks *stacks, size_t limit)
{
    uint32_t *hottest = hottest_frames(stacks);
    row_list rows = rows_of_functions(stacks);
    rows_rank(&rows, limit);
    rows.count -= rows.count > limit && !summary->query->rows; /* "[other]" is not worth a line here. */
    struct table table = TABLE(SHARES(NULL), TEXTS(NULL), TEXTS(NULL));
    array_each(row, &rows) {
        table_share(&table, stacks, row->value);
        table_cell(&table, row->id ? STYLE_PLAIN : STYLE_DIM, row->name);
        table_cell(&table, STYLE_CYAN, hottest_place(summary->profile, hottest, row->id));
        const char *file = summary->profile->frames.items[hottest[row->id]].file;
        if (!summary->any_cost && !summary->to_annotate && row->value >= stacks->total / 20 && *file == '/' &&
            access(profile_original_text(summary->profile, file), R_OK) == 0)
            summary->to_annotate = row->id;
    }
    print_rows(summary, &table);
    array_free(&rows);
    free(hottest);
}

/* One path for all threads would be that of the largest idle pool. Returns false if there is only one thread.
 */
static bool print_clusters(struct summary *summary, const struct stacks *stacks)
{
    cluster_list clusters = clusters_find(stacks);
    bool several = clusters.count > 1 || (clusters.count && clusters.items->threads.count > 1);
    uint64_t least_ns = (stacks->selection.end_ns - stacks->selection.begin_ns) / LEAST_PATH_SHARE;
    size_t shown = 0, others = 0;
    for (size_t i = 0; several && i < clusters.count; i++) {
        const struct cluster *cluster = &clusters.items[i];
        if (shown == rows_limit(summary->query, USUAL_CLUSTERS) ||
            (shown && (uint64_t)cluster->wall_ns < least_ns)) {
            others += cluster->threads.count;
        } else {
            print_cluster(stacks, cluster, &summary->screen.terminal);
            screen_mark(&summary->screen, SPARE_CLUSTER * ++shown, 0);
        }
    }
    if (others) {
        terminal_print(&summary->screen.terminal, STYLE_DIM, "  and %s: see --view threads\n",
                       plural((int64_t)others, "more thread").text);
        screen_mark(&summary->screen, SPARE_CLUSTER * shown, 0);
    }
    clusters_free(&clusters);
    return several;
}

static void print_regions(struct summary *summary, const struct stacks *stacks)
{
    struct profile *profile = summary->profile;
    region_list regions = regions_measure(stacks);
    struct table table = TABLE(NUMBERS("wall"), NUMBERS("threads"), SHARES("waiting"), NUMBERS("to save"),
                               TEXTS("region"), TEXTS("most of it before"));
    for (size_t i = 0; i < regions.count && i < rows_limit(summary->query, USUAL_REGIONS); i++) {
        const struct region *region = &regions.items[i];
        const struct frame *barrier = &profile->frames.items[region->barrier];
        bool is_uneven = region->saving_ns > region->time_ns / 20;
        table_cell(&table, STYLE_PLAIN, profile_format(profile, "  %s", duration(region->time_ns).text));
        table_cell(&table, STYLE_PLAIN, amount(UNIT_COUNT, region->threads).text);
        table_cell(&table, STYLE_PLAIN, duration(region->waiting_ns).text);
        table_cell(&table, share_style(region->waiting_ns, region->thread_ns),
                   percentage(region->waiting_ns, region->thread_ns).text);
        table_cell(&table, STYLE_PLAIN, duration(region->saving_ns).text);
        table_cell(&table, STYLE_PLAIN, function_name(profile, region->function));
        table_cell(&table, STYLE_CYAN,
                   region->barrier && is_uneven
                       ? place_text(profile, barrier->function, barrier->file, barrier->line)
                       : "");
    }
    if (regions.count) {
        start_section(summary);
        terminal_print(&summary->screen.terminal, STYLE_BOLD, "OpenMP: ");
        fprintf(summary->screen.terminal.out,
                "%s, by the wall time that evening out the imbalance would save\n",
                plural((int64_t)regions.count, "region").text);
        print_rows(summary, &table);
    }
    summary->has_regions = true;
    array_free(&regions);
}

static bool print_metric(struct summary *summary, const struct metric *metric, size_t limit,
                         struct error *err)
{
    struct stacks stacks;
    bool ok = stacks_build(&stacks, summary->profile, summary->query, metric, PER_LINE, err);
    if (ok) {
        start_section(summary);
        print_heading(&stacks, &summary->screen.terminal, heading_details(summary, &stacks));
        print_functions(summary, &stacks, limit);
        unsigned spare = summary->any_cost ? SPARE_PATH : SPARE_FIRST_PATH;
        summary->any_cost |= stacks.total > 0;
        stacks_fill(&stacks, PER_CALLER);
        if (metric->column != COLUMN_WALL || !print_clusters(summary, &stacks))
            print_hot_path(&stacks, &summary->screen.terminal, "  hottest path: ");
        screen_mark(&summary->screen, spare, 0);
        if (!summary->has_regions && (metric->column == COLUMN_TIME || metric->column == COLUMN_WALL))
            print_regions(summary, &stacks);
    }
    stacks_free(&stacks);
    return ok;
}

/* What the most of it is: the program's blocks, or one of the other rows. */
static void print_resident(struct summary *summary)
{
    enum { LEAST_BYTES = 16 << 20 }; /* Below that, it is the libraries. */
    struct profile *profile = summary->profile;
    struct stacks stacks;
    if (stacks_select(&stacks, profile, summary->query, metric_of(COLUMN_RESIDENT), &(struct error){ "" }))
        stacks_fill(&stacks, PER_CHARGED);
    if (stacks.total >= LEAST_BYTES) {
        int64_t in_blocks = stacks.total, most = 0;
        const char *name = "";
        for (unsigned marker = MARKER_FREE; marker <= MARKER_UNMEASURED; marker++) {
            int64_t bytes = stacks_marked(&stacks, marker);
            in_blocks -= bytes;
            name = bytes <= most           ? name
                   : marker == MARKER_FREE ? "free memory in the allocator (fragmentation)"
                                           : marker_names[marker];
            most = MAX(most, bytes);
        }
        const char *blocks =
            profile_format(profile, "%s blocks in use", percentage(in_blocks, stacks.total).text);
        const char *other = profile_format(profile, "%s %s", percentage(most, stacks.total).text, name);
        bool is_other_large = most > stacks.total / 10;
        terminal_print(&summary->screen.terminal, STYLE_DIM, "  in RAM at most: ");
        fprintf(summary->screen.terminal.out, "%s; %s%s%s\n", byte_size(stacks.total).text,
                most > in_blocks ? other : blocks, is_other_large ? ", " : "",
                !is_other_large    ? ""
                : most > in_blocks ? blocks
                                   : other);
        screen_mark(&summary->screen, 0, 0);
    }
    stacks_free(&stacks);
}

static const char *shell_word(struct profile *profile, const char *word)
{
    if (!word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%=")])
        return word;
    char *quoted = xmalloc(4 * strlen(word) + 1), *end = quoted;
    for (; *word; word++)
        end = *word == '\'' ? stpcpy(end, "'\\''") : stpcpy(end, ((char[]){ *word, 0 }));
    const char *kept = profile_format(profile, "'%s'", quoted);
    free(quoted);
    return kept;
}

static bool print_timers(struct summary *summary, size_t limit, struct error *err)
{
    struct timings timings;
    bool ok = timings_build(&timings, summary->profile, summary->query, err);
    timing_list ranked = timings_rank(&timings.names);
    struct table table = TABLE(NUMBERS(NULL), NUMBERS(NULL), TEXTS(NULL));
    for (size_t i = 0; i < ranked.count && i < limit; i++) {
        const struct timing *timing = &ranked.items[i];
        table_cell(&table, STYLE_PLAIN,
                   profile_format(summary->profile, "  %s", amount(UNIT_NANOSECONDS, timing->wall_ns).text));
        table_cell(&table, STYLE_PLAIN, percentage(timing->wall_ns, timings.names.items->wall_ns).text);
        table_cell(&table, STYLE_PLAIN, timing->name);
    }
    start_section(summary);
    terminal_print(&summary->screen.terminal, STYLE_BOLD, "Timers: %s\n",
                   ranked.count ? "wall time, nested ones included" : "none ran");
    print_rows(summary, &table);
    array_free(&ranked);
    timings_free(&timings);
    return ok;
}

static void print_next(struct summary *summary)
{
    struct profile *profile = summary->profile;
    const char *path = profile->recordings.items[1].path, *commands[5];
    const char *files =
        profile->recordings.count > 2
            ? "FILE..."
            : shell_word(profile, *path == '-' ? profile_format(profile, "./%s", path) : path);
    size_t count = 0;
    if (summary->has_stall)
        commands[count++] = "report --view waits";
    if (summary->to_annotate)
        commands[count++] = profile_format(profile, "annotate %s",
                                           shell_word(profile, function_name(profile, summary->to_annotate)));
    else if (summary->any_cost)
        commands[count++] = "report --view tree";
    if (profile->modes & MODE_TIMERS)
        commands[count++] = "report --view timing";
    else if (profile->modes & MODE_ALLOCATIONS)
        commands[count++] =
            profile->modes & MODE_LEAKS ? "report --view leaks" : "report --view top --metric peak";
    if (profile->monitors.count)
        commands[count++] = "report --view monitors";
    if (summary->any_cost)
        commands[count++] = "export -f html -o profile.html";
    for (size_t i = 0; i < count; i++) {
        terminal_print(&summary->screen.terminal, STYLE_DIM, "%s", i ? "      " : "Next: ");
        fprintf(summary->screen.terminal.out, "ringprof %s %s\n", commands[i], files);
        screen_mark(&summary->screen, i ? SPARE_COMMAND : 0, 0);
    }
}

static void note_time_off_cpu(const struct summary *summary)
{
    struct profile *profile = summary->profile;
    uint64_t wall_ns = profile->end_ns - profile->begin_ns;
    uint64_t cpu_ns = summary->cpu_ns + losses_sum(profile, &summary->selection, 0).unseen_ns;
    if (wall_ns < NOTICEABLE_NS || cpu_ns >= wall_ns / 2 || profile->has_gaps ||
        summary->query->processes.count || !(profile->modes & MODES_CPU) || profile->modes & MODE_WALL)
        return;
    uint64_t ready_ns = 0, unknown_ns = 0, half_off_ns = (wall_ns - cpu_ns) / 2;
    array_each(process, &profile->processes) {
        ready_ns += process->ready_ns;
        unknown_ns += process->knows_ready ? 0 : process->end_ns - process->start_ns;
    }
    struct short_text share = percentage((int64_t)cpu_ns, (int64_t)wall_ns);
    if (ready_ns >= half_off_ns)
        profile_note(profile, "the machine was busy: it waited %s for a CPU, and had one %s of the time",
                     duration(ready_ns).text, share.text);
    else
        profile_note(profile, "it mostly waited%s (on a CPU %s of the time): `-m wall` shows where",
                     ready_ns + unknown_ns < half_off_ns ? "" : ", or the machine was busy", share.text);
}

/* They are part of the summary, so they are not printed on stderr as well. */
static void print_notes(struct summary *summary)
{
    struct profile *profile = summary->profile;
    if (!states_note_shortage(profile, &summary->selection))
        note_time_off_cpu(summary);
    summary->has_stall = waits_note_stall(profile, summary->query);
    uint32_t program = profile_program(profile);
    const char *said = profile_format(profile, "%s %s", process_label(profile, program),
                                      process_ending_text(profile, program));
    start_section(summary);
    array_each(note, &profile->notes) {
        if (*note != said || summary->query->processes.count) {
            terminal_print(&summary->screen.terminal, STYLE_YELLOW, "Note: ");
            fprintf(summary->screen.terminal.out, "%s\n", *note);
        }
    }
    screen_mark(&summary->screen, 0, 0);
    profile->notes.count = 0;
}

bool summary_show(struct profile *profile, const struct query *query, FILE *out, struct error *err)
{
    struct summary summary = { .profile = profile, .query = query };
    screen_open(&summary.screen, out);
    bool ok = selection_make(&summary.selection, profile, query, err);
    if (ok && profile->processes.count > 1)
        print_run(&summary);

    size_t count = 0;
    for (const struct metric *metric = NULL; (metric = query_next_metric(query, profile, metric));)
        count++;
    size_t limit = count && SCREEN_ROWS / count > LEAST_ROWS ? SCREEN_ROWS / count : LEAST_ROWS;
    for (const struct metric *metric = NULL; ok && (metric = query_next_metric(query, profile, metric));) {
        ok = print_metric(&summary, metric, rows_limit(query, limit), err);
        if (ok && (metric->column == COLUMN_BYTES || metric->column == COLUMN_RESIDENT))
            print_resident(&summary);
    }
    if (ok && profile->modes & MODE_TIMERS && !query->metric)
        ok = print_timers(&summary, rows_limit(query, LEAST_ROWS), err);
    if (ok) {
        print_notes(&summary);
        print_next(&summary);
        /* The shell's prompt takes a line. */
        screen_print(&summary.screen, query->rows ? SIZE_MAX : summary.screen.terminal.height - 1);
    }
    selection_free(&summary.selection);
    screen_close(&summary.screen);
    return ok;
}
