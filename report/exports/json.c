/* json.c: the document of `export -f json`. docs/exports.md describes it. */
#include "report/exports/formats.h"
#include "report/exports/numbering.h"
#include "report/exports/samples.h"

enum { JSON_VERSION = 1 };

struct document {
    struct json json;
    struct profile *profile;
    struct numbering functions, processes, threads, slices;
};

/* The document's arrays have no blank first entry. */
static void write_reference(struct json *json, const char *key, uint32_t id)
{
    json_optional(json, key, id, id - 1);
}

static void write_group(struct document *document, uint32_t thread, const struct sample *first, size_t count)
{
    struct json *json = &document->json;
    json_object(json, NULL);
    json_integer(json, "thread", number_of(&document->threads, thread));
    write_reference(json, "slice", first->slice ? number_of(&document->slices, first->slice) + 1 : 0);
    write_reference(json, "timer", first->timer);
    json_column(json, "nodes", i, count, json_integer(json, NULL, first[i].node));
    json_column(json, "values", i, count, json_integer(json, NULL, first[i].value));
    json_object_end(json);
}

static void write_costs(struct document *document, const struct stacks *stacks)
{
    struct samples samples;
    json_array(&document->json, "costs");
    for (samples_begin(&samples, stacks, true); samples_next_thread(&samples);) {
        const struct sample *first = samples.list.items, *end = first + samples.list.count;
        for (const struct sample *next = first; first < end; first = next) {
            while (next < end && next->slice == first->slice && next->timer == first->timer)
                next++;
            write_group(document, samples.thread, first, next - first);
        }
    }
    samples_end(&samples);
    json_array_end(&document->json);
}

static void write_metric(struct document *document, const struct stacks *stacks)
{
    struct json *json = &document->json;
    const struct profile *profile = document->profile;
    const struct stack_node *nodes = stacks->nodes.items;
    json_object(json, NULL);
    json_string(json, "name", stacks->metric->name);
    json_string(json, "title", stacks->metric->title);
    json_string(json, "unit", unit_table[stacks->metric->unit].name);
    json_string(json, "memory",
                stacks->metric->charge == CHARGE_ALLOCATION ? memory_kinds[stacks_space(stacks)].name : "");
    json_integer(json, "total", stacks->total);
    json_boolean(json, "estimated", stacks->estimated);
    json_boolean(json, "over_time", samples_have_times(stacks->metric));
    write_reference(json, "process",
                    stacks->peak.count == 1 ? number_of(&document->processes, stacks->peak.process) + 1 : 0);
    json_object(json, "nodes");
    json_column(json, "parent", id, stacks->nodes.count,
                json_integer(json, NULL, id ? (int64_t)nodes[id].parent : -1));
    json_column(
        json, "function", id, stacks->nodes.count,
        json_integer(json, NULL, id ? (int64_t)number_of(&document->functions, nodes[id].function) : -1));
    json_object_end(json);
    write_costs(document, stacks);
    json_column(json, "notes", i, profile->notes.count, json_string(json, NULL, profile->notes.items[i]));
    json_object_end(json);
}

static void write_functions(struct document *document, const struct stacks *stacks)
{
    struct json *json = &document->json;
    struct sum *sums = stacks_sum_functions(stacks);
    json_array(json, "functions");
    array_each(id, &document->functions.ids) {
        const struct function *function = &document->profile->functions.items[*id];
        json_object(json, NULL);
        json_string(json, "name", function->name);
        json_string(json, "module", document->profile->modules.items[function->module].name);
        json_string(json, "file", function->file);
        json_integer(json, "line", function->line);
        json_integer(json, "self", sums[*id].self);
        json_integer(json, "total", sums[*id].total);
        json_object_end(json);
    }
    json_array_end(json);
    free(sums);
}

static void write_memory(struct document *document, const struct stacks *stacks)
{
    struct json *json = &document->json;
    json_array(json, "memory");
    array_each(sample, &document->profile->memory) {
        if (!stacks->selection.slices[sample->slice] || !stacks->selection.processes[sample->process])
            continue;
        json_object(json, NULL);
        json_integer(json, "process", number_of(&document->processes, sample->process));
        json_integer(json, "slice", number_of(&document->slices, sample->slice));
        json_integer(json, "resident", (int64_t)sample->resident_bytes);
        for (const struct memory_kind *kind = memory_kinds; kind->name; kind++)
            json_integer(json, kind->name, (int64_t)sample->bytes[kind - memory_kinds]);
        json_object_end(json);
    }
    json_array_end(json);
}

static void write_thread(struct document *document, uint32_t id)
{
    struct json *json = &document->json;
    const struct thread *thread = &document->profile->threads.items[id];
    json_object(json, NULL);
    json_string(json, "name", thread->name);
    json_integer(json, "tid", thread->tid);
    json_integer(json, "process", number_of(&document->processes, thread->process));
    json_object_end(json);
}

static void write_process(struct document *document, uint32_t id)
{
    struct json *json = &document->json;
    const struct process *process = &document->profile->processes.items[id];
    const struct recording *recording = &document->profile->recordings.items[process->recording];
    json_object(json, NULL);
    json_string(json, "name", process->name);
    json_string(json, "label", process_label(document->profile, id));
    json_string(json, "arguments", process->arguments);
    json_integer(json, "pid", process->pid);
    json_string(json, "host", recording->host);
    write_reference(json, "rank", process->rank + 1);
    json_integer(json, "user_ns", (int64_t)process->user_ns);
    json_integer(json, "system_ns", (int64_t)process->system_ns);
    json_integer(json, "peak_resident_bytes", (int64_t)process->peak_resident_bytes);
    json_object_end(json);
}

static void write_slice(struct document *document, uint32_t id)
{
    struct json *json = &document->json;
    const struct slice *slice = &document->profile->slices.items[id];
    json_object(json, NULL);
    json_integer(json, "start_ns", (int64_t)slice->start_ns);
    json_integer(json, "end_ns", (int64_t)slice->end_ns);
    json_object_end(json);
}

static void write_timer(struct json *json, const struct timer *timer)
{
    json_object(json, NULL);
    json_string(json, "name", timer->name);
    write_reference(json, "parent", timer->parent);
    json_object_end(json);
}

void json_write(const struct stacks *stacks, FILE *out)
{
    struct document document = { .json.out = out, .profile = stacks->profile };
    struct json *json = &document.json;
    const struct profile *profile = stacks->profile;
    json_object(json, NULL);
    json_string(json, "format", "ringprof");
    json_integer(json, "version", JSON_VERSION);
    json_string(json, "title", export_title(profile));
    json_milliseconds(json, "start_unix_ms", profile->recordings.items[1].start_unix_ns);
    json_integer(json, "begin_ns", (int64_t)stacks->selection.begin_ns);
    json_integer(json, "end_ns", (int64_t)stacks->selection.end_ns);
    json_boolean(json, "filtered", query_narrows(stacks->query));
    json_array(json, "metrics");
    write_metric(&document, stacks);
    json_array_end(json);

    /* Each table comes after all that refer to it. */
    write_functions(&document, stacks);
    write_memory(&document, stacks);
    const id_list *threads = &document.threads.ids, *processes = &document.processes.ids,
                  *slices = &document.slices.ids;
    json_column(json, "threads", i, threads->count, write_thread(&document, threads->items[i]));
    json_column(json, "processes", i, processes->count, write_process(&document, processes->items[i]));
    json_column(json, "slices", i, slices->count, write_slice(&document, slices->items[i]));
    json_column(json, "timers", i, profile->timers.count - 1,
                write_timer(json, &profile->timers.items[i + 1]));
    json_object_end(json);
    putc_unlocked('\n', out);
    numbering_free(&document.functions);
    numbering_free(&document.processes);
    numbering_free(&document.threads);
    numbering_free(&document.slices);
}
