/* json.c: the document of `export -f json`, which the page reads too. docs/exports.md describes it. */
#include "report/exports/formats.h"
#include "report/exports/lanes.h"
#include "report/exports/samples.h"

enum { JSON_VERSION = 1 };

struct document {
    struct json json;
    struct profile *profile;
    struct numbering functions, processes, threads, slices;
    struct steps steps;        /* For the page. */
    ARRAY(struct slice) spans; /* Of its costs. They are numbered as slices, after the profile's. */
    struct idmap span_ids;
};

/* The document's arrays have no blank first entry. */
static void write_reference(struct json *json, const char *key, uint32_t id)
{
    json_optional(json, key, id, id - 1);
}

/* `slice` is its number plus one, or 0. */
static void begin_group(struct document *document, uint32_t thread, uint32_t slice, uint32_t timer)
{
    struct json *json = &document->json;
    json_object(json, NULL);
    json_integer(json, "thread", number_of(&document->threads, thread));
    write_reference(json, "slice", slice);
    write_reference(json, "timer", timer);
}

static void write_group(struct document *document, uint32_t thread, const struct sample *first, size_t count)
{
    struct json *json = &document->json;
    begin_group(document, thread, first->slice ? number_of(&document->slices, first->slice) + 1 : 0,
                first->timer);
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

static uint32_t span_number(struct document *document, const struct stepped *cost)
{
    uint32_t *id = idmap_at(&document->span_ids, cost->end_ns - cost->start_ns, cost->start_ns);
    if (!*id) {
        *id = document->profile->slices.count + document->spans.count;
        array_push(&document->spans, (struct slice){ cost->start_ns, cost->end_ns, 0 });
    }
    return number_of(&document->slices, *id);
}

static void write_stepped_costs(struct document *document, const struct stacks *stacks)
{
    struct json *json = &document->json;
    stepped_list list = steps_cut(&document->steps, stacks);
    json_array(json, "costs");
    for (size_t at = 0, count; at < list.count; at += count) {
        const struct stepped *first = &list.items[at];
        for (count = 1;
             at + count < list.count && memcmp(first, first + count, offsetof(struct stepped, node)) == 0;)
            count++;
        begin_group(document, first->thread, span_number(document, first) + 1, first->timer);
        json_column(json, "nodes", i, count, json_integer(json, NULL, first[i].node));
        json_column(json, "values", i, count, json_integer(json, NULL, first[i].value));
        json_object_end(json);
    }
    json_array_end(json);
    array_free(&list);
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
    if (document->steps.step_ns && stacks_have_moments(stacks)) {
        json_boolean(json, "exact", true);
        write_stepped_costs(document, stacks);
    } else {
        write_costs(document, stacks);
    }
    json_column(json, "notes", i, profile->notes.count, json_string(json, NULL, profile->notes.items[i]));
    json_object_end(json);
}

/* What is noted about another metric goes with that metric, and not to the command's stderr. */
static void write_other_metric(struct document *document, const struct metric *metric,
                               const struct query *query)
{
    struct profile *profile = document->profile;
    __typeof__(profile->notes) notes = profile->notes;
    struct idmap note_ids = profile->note_ids;
    memset(&profile->notes, 0, sizeof notes);
    profile->note_ids = (struct idmap){ 0 };

    struct stacks stacks;
    if (stacks_build(&stacks, profile, query, metric, PER_FUNCTION, &(struct error){ "" })) {
        stacks_keep_largest(&stacks, query->rows);
        write_metric(document, &stacks);
    }
    stacks_free(&stacks);
    array_free(&profile->notes);
    idmap_free(&profile->note_ids);
    profile->notes = notes;
    profile->note_ids = note_ids;
}

static void write_functions(struct document *document, const struct stacks *stacks, bool for_page)
{
    struct json *json = &document->json;
    struct sum *sums = for_page ? NULL : stacks_sum_functions(stacks); /* The page adds up what is chosen. */
    json_array(json, "functions");
    array_each(id, &document->functions.ids) {
        const struct function *function = &document->profile->functions.items[*id];
        json_object(json, NULL);
        json_string(json, "name", function->name);
        json_string(json, "module", document->profile->modules.items[function->module].name);
        json_string(json, "file", function->file);
        json_integer(json, "line", function->line);
        if (sums) {
            json_integer(json, "self", sums[*id].self);
            json_integer(json, "total", sums[*id].total);
        } else if (module_is_library(&document->profile->modules.items[function->module])) {
            json_boolean(json, "library", true);
        }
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
    size_t recorded = document->profile->slices.count;
    const struct slice *slice =
        id < recorded ? &document->profile->slices.items[id] : &document->spans.items[id - recorded];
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

void json_write_units(struct json *json)
{
    json_object(json, "scales");
    for (const struct unit_info *unit = unit_table; unit < unit_table + UNIT_LIMIT; unit++) {
        json_object(json, unit->name);
        for (const struct scale *scale = unit->scales; scale && scale->name; scale++)
            json_integer(json, scale->name, (int64_t)scale->size);
        json_object_end(json);
    }
    json_object_end(json);
    json_column(json, "memory_kinds", i, SPACE_COUNT, json_string(json, NULL, memory_kinds[i].name));
}

void json_write_document(const struct stacks *stacks, bool for_page, FILE *out)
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
    if (for_page) {
        json_write_units(json);
        document.steps = steps_choose(stacks);
        json_integer(json, "step_ns", (int64_t)document.steps.step_ns);
        lanes_write(json, stacks, &document.steps, &document.threads);
    }
    json_array(json, "metrics");
    write_metric(&document, stacks);
    for (const struct metric *metric = metrics; for_page && metric->name; metric++)
        if (metric != stacks->metric && (metric->modes & profile->modes))
            write_other_metric(&document, metric, stacks->query);
    json_array_end(json);

    /* Each table comes after all that refer to it. */
    write_functions(&document, stacks, for_page);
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
    array_free(&document.spans);
    idmap_free(&document.span_ids);
}

void json_write(const struct stacks *stacks, FILE *out)
{
    json_write_document(stacks, false, out);
}
