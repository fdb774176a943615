#include "report/exports/html/document.h"

#include "report/exports/formats.h"
#include "report/exports/html/lists.h"
#include "report/query/sizes.h"

static void add_measure(struct document *document, const struct stacks *like, const struct metric *metric)
{
    struct measure measure;
    if (measure_make(&measure, like->profile, like->query, metric, document->comparison))
        array_push(&document->measures, measure);
    else
        measure_free(&measure);
}

void document_make(struct document *document, const struct stacks *stacks,
                   const struct comparison *comparison)
{
    *document = (struct document){ .stacks = stacks, .comparison = comparison };
    if (comparison)
        add_measure(document, comparison->sides[SIDE_BASE], stacks->metric);
    add_measure(document, stacks, stacks->metric);
    for (const struct metric *metric = metrics; !comparison && metric->name; metric++)
        if (metric != stacks->metric && metric->modes & stacks->profile->modes)
            add_measure(document, stacks, metric);
}

void document_free(struct document *document)
{
    array_each(measure, &document->measures)
        measure_free(measure);
    array_free(&document->measures);
}

static void write_scales(struct json *json)
{
    json_object(json, "scales");
    for (const struct unit_info *unit = unit_table; unit < unit_table + UNIT_LIMIT; unit++) {
        json_object(json, unit->name);
        for (const struct scale *scale = unit->scales; scale && scale->name; scale++)
            json_integer(json, scale->name, (int64_t)scale->size);
        json_object_end(json);
    }
    json_object_end(json);
}

static void write_standing_notes(const struct profile *profile, struct json *json)
{
    json_column(json, "notes", i, profile->standing_notes, json_string(json, NULL, profile->notes.items[i]));
}

static void write_comparison(const struct comparison *comparison, struct json *json)
{
    json_object(json, "comparison");
    json_integer(json, "total_noise", comparison->total_noise);
    json_integer(json, "deviations", COMPARISON_DEVIATIONS);
    json_array(json, "sides");
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = comparison->sides[side]->profile;
        json_object(json, NULL);
        json_string(json, "path", profile->recordings.items[1].path);
        json_integer(json, "sample_weight", (int64_t)comparison->sample_weights[side]);
        write_standing_notes(profile, json);
        json_object_end(json);
    }
    json_array_end(json);
    json_object_end(json);
}

static void write_thread(const struct stacks *stacks, uint32_t id, struct json *json)
{
    const struct thread *thread = &stacks->profile->threads.items[id];
    json_object(json, NULL);
    json_integer(json, "process", thread->process);
    json_string(json, "label",
                thread->tid && stacks->selection.threads[id] ? thread_label(stacks->profile, id) : "");
    json_object_end(json);
}

static void write_process(const struct stacks *stacks, uint32_t id, struct json *json)
{
    struct profile *profile = stacks->profile;
    const struct process *process = &profile->processes.items[id];
    if (!id || !stacks->selection.asked_processes[id]) {
        json_literal(json, NULL, "null");
        return;
    }
    json_object(json, NULL);
    json_string(json, "label", process_label(profile, id));
    json_string(json, "arguments", process->arguments);
    json_string(json, "host", profile->recordings.items[process->recording].host);
    json_string(json, "ending", process_ending_text(profile, id));
    json_integer(json, "elapsed_ns", (int64_t)(process->end_ns - MIN(process->start_ns, process->end_ns)));
    json_object_end(json);
}

static void write_timer(const struct timer *timer, struct json *json)
{
    json_object(json, NULL);
    json_string(json, "name", timer->name);
    json_integer(json, "parent", timer->parent);
    json_object_end(json);
}

/* Those of a process that end in one step become one, so that a long run makes no large page. */
static void write_sizes(const struct stacks *stacks, const struct steps *steps, struct json *json)
{
    size_list sizes = sizes_over_time(stacks->profile, stacks->selection.asked_processes);
    size_t count = 0;
    array_each(size, &sizes) {
        struct size *last = count ? &sizes.items[count - 1] : NULL;
        if (size->end_ns <= stacks->selection.begin_ns || size->start_ns >= stacks->selection.end_ns)
            continue;
        if (!last || last->process != size->process || size->end_ns - last->start_ns > steps->step_ns) {
            sizes.items[count++] = *size;
            continue;
        }
        last->end_ns = size->end_ns;
        sizes_raise(last, size);
    }
    const struct size *all = sizes.items;
    json_object(json, "sizes");
    json_column(json, "process", i, count, json_integer(json, NULL, all[i].process));
    json_column(json, "start_ns", i, count, json_integer(json, NULL, (int64_t)all[i].start_ns));
    json_column(json, "end_ns", i, count, json_integer(json, NULL, (int64_t)all[i].end_ns));
    json_object(json, "bytes");
    for (int space = 0; space < SPACE_COUNT; space++)
        json_column(json, memory_kinds[space].name, i, count,
                    json_integer(json, NULL, (int64_t)all[i].bytes[space]));
    json_column(json, "resident", i, count, json_integer(json, NULL, (int64_t)all[i].resident_bytes));
    json_object_end(json);
    json_object_end(json);
    array_free(&sizes);
}

static void write_run(const struct stacks *stacks, struct draft *draft)
{
    struct json *json = &draft->json;
    struct profile *profile = stacks->profile;
    json_object(json, "run");
    json_milliseconds(json, "start_unix_ms", profile->recordings.items[1].start_unix_ns);
    json_integer(json, "begin_ns", (int64_t)stacks->selection.begin_ns);
    json_integer(json, "end_ns", (int64_t)stacks->selection.end_ns);
    json_integer(json, "step_ns", (int64_t)draft->steps.step_ns);
    write_standing_notes(profile, json);
    json_column(json, "threads", id, profile->threads.count, write_thread(stacks, id, json));
    json_column(json, "processes", id, profile->processes.count, write_process(stacks, id, json));
    json_column(json, "timers", id, profile->timers.count, write_timer(&profile->timers.items[id], json));
    lanes_write(&draft->lanes, profile, &draft->steps, json);
    write_sizes(stacks, &draft->steps, json);
    lists_write_leaks(profile, stacks->query, &draft->catalog, json);
    lists_write_waits(profile, stacks->query, &draft->catalog, json);
    json_object_end(json);
}

void document_write(const struct document *document, struct draft *draft)
{
    struct json *json = &draft->json;
    struct stacks run = *document->stacks;
    struct profile *profile = run.profile;
    /* A peak has narrowed the command's selection. */
    selection_make(&run.selection, profile, run.query, &(struct error){ "" });
    run.selection.begin_ns = document->stacks->selection.begin_ns;
    run.selection.end_ns = document->stacks->selection.end_ns;
    draft->catalog.by_name = document->comparison;
    json_object(json, NULL);
    json_string(json, "title", export_title(profile));
    struct query heeded = *run.query;
    heeded.rows = document->comparison ? 0 : heeded.rows;
    json_string(json, "filters", query_text(&heeded, profile));
    write_scales(json);
    json_array(json, "plain_texts");
    for (size_t i = 0; patterns_plain_text(i); i++)
        json_string(json, NULL, patterns_plain_text(i));
    json_array_end(json);
    if (document->comparison) {
        write_comparison(document->comparison, json);
    } else {
        draft->lanes = profile->has_moments ? lanes_make(&run) : (lane_list){ 0 };
        write_run(&run, draft);
    }
    json_column(json, "metrics", i, document->measures.count,
                measure_write(&document->measures.items[i], draft));
    catalog_write_sources(&draft->catalog, &run, json);
    catalog_write(&draft->catalog, json);
    json_object_end(json);
    lanes_free(&draft->lanes);
    catalog_free(&draft->catalog);
    selection_free(&run.selection);
}
