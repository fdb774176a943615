/* blocked.c: the views `blocked` and `locks`, which add up the waits by what they were for. */
#include "report/query/groups.h"
#include "report/query/waits.h"
#include "report/views/parts.h"
#include "report/views/views.h"

enum { USUAL_ROWS = 30 };

struct thing {
    uint64_t count, longest_ns;
    bool is_estimate;
};

/* A row's id is its place in the order of first use, from 1. */
static uint32_t add_to_row(row_list *rows, struct idmap *ids, const char *name, int64_t value)
{
    uint32_t *id = idmap_at(ids, 0, (uintptr_t)name);
    if (!*id || !rows->count) {
        array_push(rows, (struct row){ name, rows->count + 1, 0, 0 });
        *id = rows->count;
    }
    rows->items[*id - 1].value += value;
    return *id;
}

static void print_families(const struct waits *waits, const struct terminal *terminal)
{
    row_list rows = { 0 };
    struct idmap ids = { 0 };
    array_each(row, &waits->rows)
        add_to_row(&rows, &ids, row->family, row->total_ns);
    rows_rank(&rows, 0);
    array_each(row, &rows)
        terminal_print(terminal, STYLE_DIM, "%s%s %s", row == rows.items ? " (" : ", ", row->name,
                       percentage(row->value, waits->waiters.total).text);
    terminal_print(terminal, STYLE_DIM, ")");
    array_free(&rows);
    idmap_free(&ids);
}

static void print_things(const struct waits *waits, const char *heading, const struct terminal *terminal)
{
    const struct stacks *stacks = &waits->waiters;
    struct profile *profile = stacks->profile;
    struct thing *things = xcalloc(waits->rows.count + 1, sizeof *things);
    row_list rows = { 0 };
    struct idmap ids = { 0 };
    struct groups groups = { 0 };
    array_each(row, &waits->rows) {
        uint32_t id = add_to_row(&rows, &ids, row->name, row->total_ns);
        things[id].count += row->count;
        things[id].longest_ns =
            MAX(things[id].longest_ns, row->waits.count ? wait_length_ns(row->waits.items[0]) : 0);
        things[id].is_estimate |= row->is_estimate;
        groups_add(&groups, id, stacks->nodes.items[row->node].function, row->total_ns);
    }
    struct group *waiters = groups_finish(&groups, rows.count + 1);
    rows_rank(&rows, rows_limit(stacks->query, USUAL_ROWS));

    struct table table =
        TABLE(SHARES(heading), NUMBERS("waits"), NUMBERS("longest"), TEXTS("waited for"), TEXTS("mostly in"));
    array_each(row, &rows) {
        const struct thing *thing = &things[row->id];
        const char *mark = thing->is_estimate ? "~" : "";
        table_cell(&table, STYLE_PLAIN, profile_format(profile, "%s%s", mark, duration(row->value).text));
        table_cell(&table, share_style(row->value, stacks->total),
                   percentage(row->value, stacks->total).text);
        table_cell(&table, STYLE_PLAIN,
                   row->id
                       ? profile_format(profile, "%s%s", mark, amount(UNIT_COUNT, (int64_t)thing->count).text)
                       : "");
        table_cell(&table, STYLE_PLAIN, thing->longest_ns ? duration(thing->longest_ns).text : "");
        table_cell(&table, STYLE_PLAIN, row->name);
        table_cell(&table, STYLE_CYAN, row->id ? group_hottest_text(profile, &waiters[row->id]) : "");
    }
    table_print(&table, terminal);
    free(waiters);
    free(things);
    array_free(&rows);
    idmap_free(&ids);
}

static bool show(struct profile *profile, const struct query *query, enum wait_choice choice, FILE *out,
                 struct error *err)
{
    struct waits waits;
    struct terminal terminal = terminal_of(out);
    bool ok = waits_build(&waits, profile, query, choice, err), is_locks = choice == WAITS_LOCKS;
    if (waits.rows.count) {
        terminal_print(&terminal, STYLE_BOLD, "%s: %s", is_locks ? "Time waited for locks" : "Blocked time",
                       duration(waits.waiters.total).text);
        if (is_locks)
            terminal_print(&terminal, STYLE_DIM, " (~ marks an estimate)");
        else
            print_families(&waits, &terminal);
        fputc('\n', out);
        print_things(&waits, is_locks ? "waited" : "blocked", &terminal);
    } else if (ok) {
        profile_note(profile, "nothing to show: %s no wait%s",
                     query_narrows(query) ? "the filters leave" : "the profile has",
                     is_locks ? " for a lock" : "");
    }
    waits_free(&waits);
    return ok;
}

bool blocked_show(struct profile *profile, const struct query *query, FILE *out, struct error *err)
{
    return show(profile, query, WAITS_BLOCKED, out, err);
}

bool locks_show(struct profile *profile, const struct query *query, FILE *out, struct error *err)
{
    return show(profile, query, WAITS_LOCKS, out, err);
}
