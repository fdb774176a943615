/* callgrind.c: the format of Valgrind's Callgrind, for callgrind_annotate and KCachegrind. */
#include "report/exports/formats.h"
#include "report/query/groups.h"

#include <inttypes.h>

/* What one line of a function costs: itself if `callee` is 0, or else in its calls to that function. */
struct edge {
    uint32_t line, callee;
    int64_t cost;
};

typedef ARRAY(struct edge) edge_list;

struct graph {
    const struct profile *profile;
    FILE *out;
    edge_list *edges; /* By function, with repeats. */
    bool *named;      /* By function: its number stands for its name by now. */
    struct intern files, objects;
};

static void add_cost(struct graph *graph, uint32_t frame_id, uint32_t callee, int64_t cost)
{
    const struct frame *frame = &graph->profile->frames.items[frame_id];
    array_push(&graph->edges[frame->function],
               (struct edge){ frame_own_line(graph->profile, frame), callee, cost });
}

/* Readers add up the calls to a function for its total, so a call back into one that is running costs 0. */
static void add_stacks(struct graph *graph, const struct stacks *stacks)
{
    uint32_t *running_until = xcalloc(graph->profile->functions.count, sizeof *running_until);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        const struct stack_node *node = &stacks->nodes.items[id];
        bool outermost = id >= running_until[node->function];
        if (outermost)
            running_until[node->function] = node->end;
        if (node->self)
            add_cost(graph, node->frame, 0, node->self);
        if (node->parent)
            add_cost(graph, stacks->nodes.items[node->parent].frame, node->function,
                     outermost ? node->total : 0);
    }
    free(running_until);
}

static void write_number(FILE *out, const char *before, uint64_t value, char after)
{
    char text[DIGITS_MAX + 1], *start = digits_before(text + DIGITS_MAX, value);
    text[DIGITS_MAX] = after;
    fputs_unlocked(before, out);
    fwrite_unlocked(start, 1, text + sizeof text - start, out);
}

/* "fn=(7) name" the first time, and "fn=(7)" from then on. */
static void write_name(FILE *out, const char *key, uint32_t id, const char *name)
{
    write_number(out, key, id, ')');
    if (name)
        fprintf(out, " %s", name);
    putc_unlocked('\n', out);
}

static void write_path(FILE *out, const char *key, struct intern *paths, const char *path)
{
    size_t known = paths->strings.count;
    uint32_t id = intern_add(paths, *path ? path : "???");
    write_name(out, key, id, id > known ? intern_text(paths, id) : NULL);
}

static void write_function(struct graph *graph, uint32_t id, const struct function *caller)
{
    const struct function *function = &graph->profile->functions.items[id];
    if (!caller || caller->module != function->module)
        write_path(graph->out, caller ? "cob=(" : "ob=(", &graph->objects,
                   graph->profile->modules.items[function->module].path);
    if (!caller || caller->file != function->file)
        write_path(graph->out, caller ? "cfi=(" : "fl=(", &graph->files, function->file);
    write_name(graph->out, caller ? "cfn=(" : "fn=(", id, graph->named[id] ? NULL : function->name);
    graph->named[id] = true;
}

static void write_edges(struct graph *graph, uint32_t function)
{
    const struct function *functions = graph->profile->functions.items;
    putc_unlocked('\n', graph->out);
    write_function(graph, function, NULL);
    /* Repeats are merged one function at a time, so that the map stays in the cache. */
    struct groups lines = { 0 };
    array_each(edge, &graph->edges[function])
        groups_add(&lines, edge->line, edge->callee, edge->cost);
    array_each(part, &lines.parts) {
        if (part->function) {
            write_function(graph, part->function, &functions[function]);
            write_number(graph->out, "calls=1 ", functions[part->function].line, '\n');
        }
        write_number(graph->out, "", part->group, ' ');
        write_number(graph->out, "", part->value, '\n');
    }
    groups_free(&lines);
}

void callgrind_write(const struct stacks *stacks, FILE *out)
{
    const struct profile *profile = stacks->profile;
    const struct metric *metric = stacks->metric;
    const char *unit = metric->unit == UNIT_NANOSECONDS ? "_ns" : "";
    fprintf(out, "# callgrind format\nversion: 1\ncreator: ringprof " RINGPROF_VERSION "\ncmd: %s\n",
            export_title(profile));
    array_each(note, &profile->notes)
        fprintf(out, "desc: Note: %s\n", *note);
    fprintf(out, "positions: line\nevents: %s%s\nsummary: %" PRId64 "\n", metric->name, unit, stacks->total);

    struct graph graph = { .profile = profile,
                           .out = out,
                           .edges = xcalloc(profile->functions.count, sizeof *graph.edges),
                           .named = xcalloc(profile->functions.count, sizeof *graph.named) };
    add_stacks(&graph, stacks);
    for (uint32_t function = 1; function < profile->functions.count; function++) {
        if (graph.edges[function].count)
            write_edges(&graph, function);
        array_free(&graph.edges[function]);
    }
    free(graph.edges);
    free(graph.named);
    intern_free(&graph.files);
    intern_free(&graph.objects);
}
