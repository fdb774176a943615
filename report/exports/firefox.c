/* firefox.c: the Firefox Profiler's "processed" format. The viewer upgrades older versions as it loads them;
 * version 60 is the first in which threads share one table of stacks. */
#include "report/exports/formats.h"
#include "report/exports/numbering.h"
#include "report/exports/timed.h"

#include <inttypes.h>

enum { GECKO_VERSION = 32, PROCESSED_VERSION = 60, PHASE_INTERVAL = 1, MOST_PARTS = 100000 };
enum { CATEGORY_OTHER, CATEGORY_PROGRAM, CATEGORY_LIBRARY, CATEGORY_TIMER };

static const char categories[] = "[{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
                                 "{\"name\":\"Program\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
                                 "{\"name\":\"Library\",\"color\":\"blue\",\"subcategories\":[\"Other\"]},"
                                 "{\"name\":\"Timer\",\"color\":\"green\",\"subcategories\":[\"Other\"]}]";

static const char marker_schema[] =
    "[{\"name\":\"Timer\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
    "\"chartLabel\":\"{marker.name}\",\"tableLabel\":\"calls: {marker.data.calls}\","
    "\"description\":\"All of a timer's calls in one time slice, drawn as one interval.\","
    "\"fields\":[{\"key\":\"calls\",\"label\":\"Calls\",\"format\":\"integer\"},"
    "{\"key\":\"self\",\"label\":\"Self time\",\"format\":\"duration\"}]}]";

typedef ARRAY(const struct timer_total *) total_list;
typedef ARRAY(const struct memory_sample *) memory_list;

struct writer {
    struct json json;
    const struct stacks *stacks;
    struct profile *profile;
    struct intern strings;
    struct numbering frames, functions, modules, sources, threads;
};

static void write_text(struct writer *writer, const char *text)
{
    json_integer(&writer->json, NULL, intern_add(&writer->strings, text));
}

static void write_id(struct writer *writer, const char *key, uint32_t id)
{
    json_string(&writer->json, key, profile_format(writer->profile, "%" PRIu32, id));
}

static void end_table(struct json *json, size_t length)
{
    json_integer(json, "length", (int64_t)length);
    json_object_end(json);
}

static void write_meta(struct writer *writer)
{
    struct json *json = &writer->json;
    const struct recording *recording = &writer->profile->recordings.items[1];
    json_object(json, "meta");
    json_integer(json, "version", GECKO_VERSION);
    json_integer(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_string(json, "product",
                profile_format(writer->profile, "%s: %s", export_title(writer->profile),
                               writer->stacks->metric->title));
    json_milliseconds(json, "interval", 1000000000 / (recording->rate_hz ?: 1000) ?: 1);
    json_milliseconds(json, "startTime", recording->start_unix_ns);
    json_milliseconds(json, "profilingStartTime", writer->stacks->selection.begin_ns);
    json_milliseconds(json, "profilingEndTime", writer->stacks->selection.end_ns);
    json_literal(json, NULL,
                 "\"importedFrom\":\"ringprof " RINGPROF_VERSION "\",\"processType\":0,\"stackwalk\":1,"
                 "\"symbolicated\":true,\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
                 "\"sourceCodeIsNotOnSearchfox\":true");
    json_literal(json, "sampleUnits", "{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}");
    json_literal(json, "categories", categories);
    json_literal(json, "markerSchema", marker_schema);
    json_object_end(json);
}

/* Each stands at its end, because the viewer takes its CPU time to have been spent since the sample before.
 */
static void write_samples(struct writer *writer, const timed_list *list)
{
    struct json *json = &writer->json;
    enum unit unit = writer->stacks->metric->unit;
    json_object(json, "samples");
    json_column(json, "stack", i, list->count, json_integer(json, NULL, list->items[i].node - 1));
    json_column(json, "time", i, list->count, json_milliseconds(json, NULL, list->items[i].end_ns));
    json_string(json, "weightType",
                unit == UNIT_NANOSECONDS ? "tracing-ms"
                : unit == UNIT_BYTES     ? "bytes"
                                         : "samples");
    if (unit == UNIT_NANOSECONDS)
        json_column(json, "weight", i, list->count, json_milliseconds(json, NULL, list->items[i].value));
    else
        json_column(json, "weight", i, list->count, json_integer(json, NULL, list->items[i].value));
    if (writer->stacks->metric->column == COLUMN_TIME)
        json_column(json, "threadCPUDelta", i, list->count, json_integer(json, NULL, list->items[i].value));
    end_table(json, list->count);
}

/* A call that began in an earlier slice can make the total longer than its slice. */
static uint64_t marker_start(const struct profile *profile, const struct timer_total *total)
{
    const struct slice *slice = &profile->slices.items[total->slice];
    if (total->inclusive_ns <= slice->end_ns - slice->start_ns)
        return slice->start_ns;
    return slice->end_ns > total->inclusive_ns ? slice->end_ns - total->inclusive_ns : 0;
}

static void write_marker_data(struct json *json, const struct timer_total *total)
{
    json_object(json, NULL);
    json_string(json, "type", "Timer");
    json_integer(json, "calls", (int64_t)total->calls);
    json_milliseconds(json, "self", total->self_ns);
    json_object_end(json);
}

static void write_markers(struct writer *writer, const total_list *list)
{
    struct json *json = &writer->json;
    const struct profile *profile = writer->profile;
    const struct timer_total **totals = list->items;
    size_t count = list->count;
    json_object(json, "markers");
    json_column(json, "name", i, count, write_text(writer, profile->timers.items[totals[i]->timer].name));
    json_column(json, "startTime", i, count, json_milliseconds(json, NULL, marker_start(profile, totals[i])));
    json_column(json, "endTime", i, count,
                json_milliseconds(json, NULL, marker_start(profile, totals[i]) + totals[i]->inclusive_ns));
    json_column(json, "phase", i, count, json_integer(json, NULL, PHASE_INTERVAL));
    json_column(json, "category", i, count, json_integer(json, NULL, CATEGORY_TIMER));
    json_column(json, "data", i, count, write_marker_data(json, totals[i]));
    end_table(json, count);
}

static void write_thread(struct writer *writer, uint32_t id, const timed_list *list, const total_list *totals)
{
    struct json *json = &writer->json;
    const struct thread *thread = &writer->profile->threads.items[id];
    const struct process *process = thread_process(writer->profile, id);
    number_of(&writer->threads, id);
    json_object(json, NULL);
    json_string(json, "name", thread->name);
    json_string(json, "processName", process->name);
    json_boolean(json, "isMainThread", thread->flags & THREAD_MAIN);
    write_id(writer, "pid", process->pid);
    json_integer(json, "tid", thread->tid);
    json_milliseconds(json, "processStartupTime", process->start_ns);
    json_milliseconds(json, "processShutdownTime", process->end_ns);
    json_milliseconds(json, "registerTime", thread->start_ns);
    json_milliseconds(json, "unregisterTime", thread->end_ns ?: process->end_ns);
    json_literal(json, NULL,
                 "\"processType\":\"default\",\"pausedRanges\":[],\"showMarkersInTimeline\":true");
    write_samples(writer, list);
    write_markers(writer, totals);
    json_object_end(json);
}

/* Those that have samples or timers. The viewer refuses a profile with none, so then the first stands in. */
static void write_threads(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    total_list *by_thread = xcalloc(profile->threads.count, sizeof *by_thread);
    array_each(total, &profile->timer_totals)
        if (selection_has_timer_total(&writer->stacks->selection, total))
            array_push(&by_thread[total->thread], total);

    const timed_list none = { 0 };
    /* The viewer draws a sample as wide as the interval, and selects it by one time. So a long wait is many.
     */
    const struct stacks *stacks = writer->stacks;
    uint64_t longest_ns = MAX(stacks_resolution_ns(stacks), (uint64_t)stacks->total / MOST_PARTS + 1);
    struct timeline samples;
    timeline_begin(&samples, stacks,
                   stacks_have_moments(stacks) && stacks->metric->unit == UNIT_NANOSECONDS ? longest_ns : 0);
    bool more = timeline_next_thread(&samples);
    json_array(&writer->json, "threads");
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        bool sampled = more && samples.thread == thread;
        if (sampled || by_thread[thread].count)
            write_thread(writer, thread, sampled ? &samples.list : &none, &by_thread[thread]);
        if (sampled)
            more = timeline_next_thread(&samples);
        array_free(&by_thread[thread]);
    }
    if (!writer->threads.ids.count)
        write_thread(writer, profile->threads.count > 1, &none, &(total_list){ 0 });
    json_array_end(&writer->json);
    timeline_end(&samples);
    free(by_thread);
}

/* The viewer adds up a counter's changes to draw it. */
static void write_counter(struct writer *writer, uint32_t process, size_t thread_index,
                          const memory_list *list)
{
    struct json *json = &writer->json;
    const struct slice *slices = writer->profile->slices.items;
    bool heap = writer->profile->modes & MODE_ALLOCATIONS;
    json_object(json, NULL);
    json_string(json, "name", heap ? "malloc" : "resident");
    json_string(json, "category", "Memory");
    json_string(json, "description", heap ? "Bytes allocated and not freed" : "Resident bytes");
    write_id(writer, "pid", writer->profile->processes.items[process].pid);
    json_integer(json, "mainThreadIndex", (int64_t)thread_index);
    json_object(json, "samples");
    json_column(json, "time", i, list->count,
                json_milliseconds(json, NULL, slices[list->items[i]->slice].start_ns));
    json_array(json, "count");
    uint64_t before = 0;
    array_each(sample, list) {
        uint64_t bytes = heap ? (*sample)->bytes[writer->stacks->query->space] : (*sample)->resident_bytes;
        json_integer(json, NULL, (int64_t)(bytes - before));
        before = bytes;
    }
    json_array_end(json);
    end_table(json, list->count);
    json_object_end(json);
}

static void write_counters(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    memory_list *by_process = xcalloc(profile->processes.count, sizeof *by_process);
    array_each(sample, &profile->memory)
        if (writer->stacks->selection.slices[sample->slice])
            array_push(&by_process[sample->process], sample);
    json_array(&writer->json, "counters");
    array_each(thread, &writer->threads.ids) {
        uint32_t process = profile->threads.items[*thread].process;
        if (by_process[process].count)
            write_counter(writer, process, thread - writer->threads.ids.items, &by_process[process]);
        by_process[process].count = 0;
    }
    json_array_end(&writer->json);
    for (size_t process = 0; process < profile->processes.count; process++)
        free(by_process[process].items);
    free(by_process);
}

/* The root has no entry. */
static void write_stack_table(struct writer *writer)
{
    struct json *json = &writer->json;
    const struct stack_node *nodes = writer->stacks->nodes.items + 1;
    size_t count = writer->stacks->nodes.count - 1;
    json_object(json, "stackTable");
    json_column(json, "frame", i, count,
                json_integer(json, NULL, number_of(&writer->frames, nodes[i].frame)));
    json_column(json, "prefix", i, count, json_optional(json, NULL, nodes[i].parent, nodes[i].parent - 1));
    end_table(json, count);
}

static unsigned category_of(const struct profile *profile, const struct function *function)
{
    if (!function->module)
        return CATEGORY_OTHER;
    return module_is_library(&profile->modules.items[function->module]) ? CATEGORY_LIBRARY : CATEGORY_PROGRAM;
}

static void write_frame_table(struct writer *writer)
{
    struct json *json = &writer->json;
    const struct frame *frames = writer->profile->frames.items;
    const struct function *functions = writer->profile->functions.items;
    const uint32_t *ids = writer->frames.ids.items;
    size_t count = writer->frames.ids.count;
    json_object(json, "frameTable");
    json_column(json, "func", i, count,
                json_integer(json, NULL, number_of(&writer->functions, frames[ids[i]].function)));
    json_column(
        json, "line", i, count,
        json_optional(json, NULL, frame_own_line(writer->profile, &frames[ids[i]]), frames[ids[i]].line));
    json_column(json, "category", i, count,
                json_integer(json, NULL, category_of(writer->profile, &functions[frames[ids[i]].function])));
    json_repeat(json, "subcategory", "0", count);
    json_repeat(json, "address", "-1", count);
    json_repeat(json, "inlineDepth", "0", count);
    json_repeat(json, "innerWindowID", "0", count);
    json_repeat(json, "nativeSymbol", "null", count);
    json_repeat(json, "column", "null", count);
    end_table(json, count);
}

static void write_resource(struct writer *writer, uint32_t module)
{
    json_integer(&writer->json, NULL, module ? (int64_t)number_of(&writer->modules, module) : -1);
}

static void write_source(struct writer *writer, const char *file)
{
    json_optional(&writer->json, NULL, *file,
                  *file ? number_of(&writer->sources, intern_add(&writer->strings, file)) : 0);
}

static void write_function_table(struct writer *writer)
{
    struct json *json = &writer->json;
    const struct function *functions = writer->profile->functions.items;
    const uint32_t *ids = writer->functions.ids.items;
    size_t count = writer->functions.ids.count;
    json_object(json, "funcTable");
    json_column(json, "name", i, count, write_text(writer, functions[ids[i]].name));
    json_column(json, "resource", i, count, write_resource(writer, functions[ids[i]].module));
    json_column(json, "source", i, count, write_source(writer, functions[ids[i]].file));
    json_column(json, "lineNumber", i, count,
                json_optional(json, NULL, functions[ids[i]].line, functions[ids[i]].line));
    json_repeat(json, "columnNumber", "null", count);
    json_repeat(json, "isJS", "false", count);
    json_repeat(json, "relevantForJS", "false", count);
    end_table(json, count);
}

static void write_shared(struct writer *writer)
{
    struct json *json = &writer->json;
    json_object(json, "shared");
    write_stack_table(writer);
    write_frame_table(writer);
    write_function_table(writer);

    const id_list *modules = &writer->modules.ids, *sources = &writer->sources.ids;
    json_object(json, "resourceTable");
    json_column(json, "name", i, modules->count,
                write_text(writer, writer->profile->modules.items[modules->items[i]].name));
    /* Not "library", for which it would ask symbol servers. */
    json_repeat(json, "type", "0", modules->count);
    json_repeat(json, "lib", "null", modules->count);
    json_repeat(json, "host", "null", modules->count);
    end_table(json, modules->count);
    json_object(json, "sources");
    json_column(json, "filename", i, sources->count, json_integer(json, NULL, sources->items[i]));
    json_repeat(json, "uuid", "null", sources->count);
    end_table(json, sources->count);
    json_literal(json, "nativeSymbols",
                 "{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],\"length\":0}");
    json_column(json, "stringArray", id, writer->strings.strings.count + 1,
                json_string(json, NULL, intern_text(&writer->strings, id)));
    json_object_end(json);
}

void firefox_write(const struct stacks *stacks, FILE *out)
{
    struct writer writer = { .json.out = out, .stacks = stacks, .profile = stacks->profile };
    json_object(&writer.json, NULL);
    write_meta(&writer);
    json_literal(&writer.json, "libs", "[]");
    write_threads(&writer);
    write_counters(&writer);
    write_shared(&writer);
    json_object_end(&writer.json);
    putc_unlocked('\n', out);
    intern_free(&writer.strings);
    numbering_free(&writer.frames);
    numbering_free(&writer.functions);
    numbering_free(&writer.modules);
    numbering_free(&writer.sources);
    numbering_free(&writer.threads);
}
