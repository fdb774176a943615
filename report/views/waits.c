/* waits.c: the view `waits`, and the summary's line on a stall. */
#include "report/query/waits.h"
#include "common/base/sort.h"
#include "report/names/charge.h"
#include "report/views/parts.h"
#include "report/views/views.h"

enum {
    USUAL_ROWS = 12,
    USUAL_LINES = 1,
    STALL_LINES = 10,
    MOST_LINES = 1000,
    FEW_FRAMES = 2,
    USUAL_FRAMES = 4,
    MOST_RAW_FRAMES = 64
};

static const char *frame_text(const struct stacks *stacks, uint32_t node)
{
    struct profile *profile = stacks->profile;
    const struct frame *frame = &profile->frames.items[stacks->nodes.items[node].frame];
    const char *name = stacks_name(stacks, node),
               *place = place_text(profile, frame->function, frame->file, frame->line);
    if (frame->line && function_is_script(profile, &profile->functions.items[frame->function]))
        return profile_format(profile, "%.*s:%u)", (int)strlen(name) - 1, name, frame->line);
    return *place ? profile_format(profile, "%s (%s)", name, place) : name;
}

/* From the innermost outwards. A standard library's frames say nothing of why it was called. */
static const char *path_text(const struct stacks *stacks, uint32_t node, size_t most)
{
    const char *text = frame_text(stacks, node);
    for (size_t count = 1; !is_entry_point(stacks, node) && (count < most || stacks->query->raw);) {
        node = stacks->nodes.items[node].parent;
        if (stacks->query->raw ||
            !(stacks->profile->functions.items[stacks->nodes.items[node].function].origins &
              ORIGIN_STANDARD)) {
            text = profile_format(stacks->profile, "%s < %s", text, stacks_name(stacks, node));
            if (++count == MOST_RAW_FRAMES)
                break;
        }
    }
    return text;
}

static const char *ender_text(const struct waits *waits, const struct one_wait *wait, size_t frames)
{
    uint32_t node = wait->ender ? waits->enders.node_of[wait->ender_node] : 0;
    return profile_format(waits->waiters.profile, "%s%s%s", waits_ending_text(waits, wait),
                          node ? " in " : "", node ? path_text(&waits->enders, node, frames) : "");
}

static const char *moment_text(struct profile *profile, uint64_t ns)
{
    return profile_format(profile, "%.4f s", (double)ns / 1e9);
}

/* To a tenth of a millisecond however long it is. */
static const char *length_text(struct profile *profile, uint64_t ns)
{
    return ns < 100000000 ? profile_string(profile, duration(ns).text)
                          : profile_format(profile, "%.1f ms", (double)ns / 1e6);
}

/* One cause holds up many threads at once. */
static bool is_same_event(const struct one_wait *first, const struct one_wait *other)
{
    uint64_t middle_ns = other->start_ns + wait_length_ns(other) / 2;
    return other->thread != first->thread && middle_ns > first->start_ns && middle_ns < first->end_ns;
}

struct event {
    uint64_t start_ns;
    const struct one_wait *longest;
    size_t others;
};

typedef ARRAY(struct event) event_list;

/* The longest, in order of time. Of a stall, all that come near its length. */
static event_list find_events(const struct wait_row *row, size_t most)
{
    event_list events = { 0 };
    array_each(wait, &row->waits) {
        if (wait_length_ns(*wait) < wait_length_ns(row->waits.items[0]) / 4)
            break;
        size_t i = 0;
        while (i < events.count && !is_same_event(events.items[i].longest, *wait))
            i++;
        if (i < events.count)
            events.items[i].others++;
        else if (events.count < most)
            array_push(&events, (struct event){ (*wait)->start_ns, *wait, 0 });
    }
    array_sort_by_key(&events);
    return events;
}

static void print_row(const struct waits *waits, const struct wait_row *row, const struct terminal *terminal)
{
    struct profile *profile = waits->waiters.profile;
    fputc('\n', terminal->out);
    terminal_print(terminal, row->stall ? STYLE_RED : STYLE_BOLD, "%s%s", row->stall ? "Stall: " : "",
                   row->name);
    fprintf(terminal->out, ": %s\n", waits_row_text(waits, row));
    size_t asked = MIN(waits->waiters.query->rows, MOST_LINES);
    event_list events =
        find_events(row, MAX(row->stall ? STALL_LINES : USUAL_LINES, asked > USUAL_ROWS ? asked : 0));
    bool is_mixed = false;
    array_each(event, &events)
        is_mixed |= waits->waiters.node_of[event->longest->node] != row->node;
    if (!is_mixed)
        terminal_print(terminal, STYLE_CYAN, "  in %s\n",
                       path_text(&waits->waiters, row->node, USUAL_FRAMES));
    struct table table = TABLE(NUMBERS(NULL), NUMBERS(NULL), TEXTS(NULL), TEXTS(NULL), TEXTS(NULL));
    array_each(event, &events) {
        const struct one_wait *wait = event->longest;
        const char *thread = thread_label(profile, wait->thread);
        table_cell(&table, STYLE_PLAIN,
                   profile_format(profile, "  at %s", moment_text(profile, wait->start_ns)));
        table_cell(&table, STYLE_PLAIN, length_text(profile, wait_length_ns(wait)));
        table_cell(&table, STYLE_PLAIN,
                   event->others ? profile_format(profile, "%s and %zu more", thread, event->others)
                                 : thread);
        uint32_t node = waits->waiters.node_of[wait->node];
        table_cell(&table, STYLE_CYAN,
                   is_mixed ? profile_format(profile, "in %s", path_text(&waits->waiters, node, FEW_FRAMES))
                            : "");
        table_cell(&table, STYLE_PLAIN, ender_text(waits, wait, FEW_FRAMES));
    }
    table_print(&table, terminal);
    array_free(&events);
}

bool waits_show(struct profile *profile, const struct query *query, FILE *out, struct error *err)
{
    struct waits waits;
    bool ok = waits_build(&waits, profile, query, WAITS_ALL, err);
    size_t count = 0, limit = rows_limit(query, USUAL_ROWS);
    while (count < waits.rows.count && waits.rows.items[count].waits.count)
        count++;
    struct terminal terminal = terminal_of(out);
    if (count) {
        terminal_print(&terminal, STYLE_BOLD, "Waits: stalls first, then the longest");
        terminal_print(&terminal, STYLE_DIM, " (~ marks an estimate)\n");
        waits_note_deadlocks(&waits);
    } else if (ok) {
        profile_note(profile, "nothing to show: %s",
                     query_narrows(query) ? "the filters leave no wait" : "no wait was seen");
    }
    for (size_t i = 0; i < MIN(count, limit); i++)
        print_row(&waits, &waits.rows.items[i], &terminal);
    if (count > limit)
        terminal_print(&terminal, STYLE_DIM, "\nand %s: -n shows more\n",
                       plural((int64_t)(count - limit), "more row").text);
    waits_free(&waits);
    return ok;
}

bool waits_note_stall(struct profile *profile, const struct query *query)
{
    struct waits waits;
    size_t notes = profile->notes.count;
    if (waits_build(&waits, profile, query, WAITS_ALL, &(struct error){ "" }))
        waits_note_deadlocks(&waits);
    const struct wait_row *row = waits.rows.items;
    if (row && row->stall) {
        const struct one_wait *wait = row->waits.items[0];
        const char *ender = ender_text(&waits, wait, 1);
        profile_note(profile, "a stall at %s: %s waited %s%s for %s in %s%s%s",
                     moment_text(profile, wait->start_ns), thread_label(profile, wait->thread),
                     row->is_estimate ? "about " : "", duration(wait_length_ns(wait)).text, row->name,
                     stacks_name(&waits.waiters, row->node), *ender ? ", " : "", ender);
    }
    waits_free(&waits);
    return profile->notes.count > notes;
}
