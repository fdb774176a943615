/* timers.c: the views of named timers, in the layouts of Julia, Flang and Graal. */
#include "report/query/timings.h"
#include "report/text/json.h"
#include "report/views/views.h"

#include <inttypes.h>

typedef void printer(const struct timings *timings, size_t limit, FILE *out);

static bool show(printer *print, struct profile *profile, const struct query *query, FILE *out,
                 struct error *err)
{
    struct timings timings;
    bool ok = timings_build(&timings, profile, query, err);
    if (ok && timings.places.items[0].user_ns)
        print(&timings, query->rows, out);
    else if (ok)
        profile_note(profile, "nothing to show: %s",
                     query->categories.count ? "there are no samples"
                     : query_narrows(query)  ? "the filters leave no timer"
                                             : "no timer ran (ringprof.h has them)");
    timings_free(&timings);
    return ok;
}

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

static void print_category(const char *name, int64_t ns, int64_t whole_ns, FILE *out)
{
    if (ns)
        fprintf(out, "%-25s : %5.2f %%   %" PRId64 "\n", name, percent(ns, whole_ns), ns);
}

static void print_categories(const struct timings *timings, size_t limit, FILE *out)
{
    const struct timing *names = timings->names.items;
    row_list rows = { 0 };
    for (uint32_t id = 1; id < timings->names.count; id++)
        array_push(&rows, (struct row){ names[id].name, id, names[id].self_ns, 0 });
    rows_rank(&rows, limit);
    rows_sort_by_id(&rows);
    print_category("ROOT", names->self_ns, names->user_ns, out);
    array_each(row, &rows)
        print_category(row->name, row->value, names->user_ns, out);
    array_free(&rows);
}

static void print_timing(const struct timing *row, const struct timing *whole, int depth, FILE *out)
{
    fprintf(out, "  %8.4f (%5.1f%%)  %8.4f (%5.1f%%)  %*s%s\n", (double)row->user_ns / 1e9,
            percent(row->user_ns, whole->user_ns), (double)row->wall_ns / 1e9,
            percent(row->wall_ns, whole->wall_ns), 2 * depth, "", row->name);
}

static void print_head(const struct timing *whole, FILE *out)
{
#define RULE "===-------------------------------------------------------------------------===\n"
    fprintf(out,
            RULE "                        ringprof execution timing report\n" RULE
                 "  Total Execution Time: %.4f seconds\n\n"
                 "  ----User Time----  ----Wall Time----  ----Name----\n",
            (double)whole->wall_ns / 1e9);
}

static void print_foot(const timing_list *places, FILE *out)
{
    struct timing total = places->items[0],
                  rest = { "Rest", .user_ns = total.self_ns, .wall_ns = total.wall_ns };
    for (size_t id = 1; id < places->count; id++)
        if (!places->items[id].parent)
            rest.wall_ns = MAX(rest.wall_ns - places->items[id].wall_ns, 0);
    total.name = "Total";
    print_timing(&rest, &total, 0, out);
    print_timing(&total, &total, 0, out);
}

static void print_tree(const struct timings *timings, size_t limit, FILE *out)
{
    const timing_list *places = &timings->places;
    timing_list ranked = timings_rank(places);
    int64_t least_ns = limit && limit < ranked.count ? ranked.items[limit - 1].wall_ns : 0;
    array_free(&ranked);

    print_head(places->items, out);
    for (size_t i = 1; i < places->count; i++) {
        const struct timing *place = &places->items[timings->order[i]];
        if (place->is_used && place->wall_ns >= least_ns)
            print_timing(place, places->items, (int)place->depth, out);
    }
    print_foot(places, out);
}

static void print_list(const struct timings *timings, size_t limit, FILE *out)
{
    timing_list ranked = timings_rank(&timings->names);
    print_head(timings->names.items, out);
    for (size_t i = 0; i < ranked.count && (!limit || i < limit); i++)
        print_timing(&ranked.items[i], timings->names.items, 0, out);
    print_foot(&timings->places, out);
    array_free(&ranked);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct row *)left)->name, ((const struct row *)right)->name);
}

static void add_stats(row_list *rows, const char *name, const struct timing *timing, int64_t ns,
                      bool with_bytes)
{
    array_push(rows, (struct row){ text_format("%s_time", name), .value = unit_count(UNIT_NANOSECONDS, ns) });
    array_push(rows, (struct row){ text_format("%s_memory", name), .value = timing->resident_bytes });
    if (with_bytes)
        array_push(rows, (struct row){ text_format("%s_allocated", name), .value = timing->allocated_bytes });
}

static void print_stats(const struct timings *timings, size_t limit, FILE *out)
{
    timing_list ranked = timings_rank(&timings->names);
    row_list rows = { 0 };
    bool has_total = false; /* A key must not come twice, so a timer of that name stands for the whole. */
    for (size_t i = 0; i < ranked.count && (!limit || i < limit); i++) {
        add_stats(&rows, ranked.items[i].name, &ranked.items[i], ranked.items[i].own_ns,
                  timings->has_allocations);
        has_total |= strcmp(ranked.items[i].name, "total") == 0;
    }
    if (!has_total)
        add_stats(&rows, "total", timings->names.items, timings->names.items->wall_ns,
                  timings->has_allocations);
    array_sort(&rows, by_name);
    array_each(row, &rows) {
        fputs(row == rows.items ? "{\n  " : ",\n  ", out);
        json_string(&(struct json){ .out = out }, NULL, row->name);
        fprintf(out, ": %" PRId64, row->value);
        free((char *)row->name);
    }
    fputs("\n}\n", out);
    array_free(&rows);
    array_free(&ranked);
}

#define VIEW(name, print)                                                                       \
    bool name(struct profile *profile, const struct query *query, FILE *out, struct error *err) \
    {                                                                                           \
        return show(print, profile, query, out, err);                                           \
    }

VIEW(categories_show, print_categories)
VIEW(timing_show, print_tree)
VIEW(timing_list_show, print_list)
VIEW(stats_show, print_stats)
