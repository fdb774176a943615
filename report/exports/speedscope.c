/* speedscope.c: speedscope's own format, with "sampled" profiles. The first holds everything. */
#include "report/exports/formats.h"
#include "report/exports/numbering.h"
#include "report/exports/paths.h"
#include "report/exports/timed.h"

/* Each sample spells out its stack, so time order is kept only while the file stays quick to open. */
enum { MOST_SAMPLES_IN_TIME_ORDER = 100000, MOST_MOMENTS = 1000000 };

struct writer {
    struct json json;
    struct profile *profile;
    struct numbering frames; /* Of functions, and of timers after them. */
    struct paths paths;
    id_list timers;
};

static char *encode_frame(void *context, const struct stack_node *node, char *end)
{
    struct writer *writer = context;
    *--end = ',';
    return digits_before(end, number_of(&writer->frames, node->function));
}

static void write_stack(struct writer *writer, uint32_t timer, uint32_t node)
{
    json_array(&writer->json, NULL);
    writer->timers.count = 0;
    for (uint32_t outer = timer; outer; outer = writer->profile->timers.items[outer].parent)
        array_push(&writer->timers, writer->profile->functions.count + outer);
    for (size_t i = writer->timers.count; i--;)
        json_integer(&writer->json, NULL, number_of(&writer->frames, writer->timers.items[i]));
    if (node) {
        struct bytes path = paths_spell(&writer->paths, node);
        if (timer)
            putc_unlocked(',', writer->json.out);
        fwrite_unlocked(path.data, 1, path.size - 1, writer->json.out);
    }
    json_array_end(&writer->json);
}

static void write_profile(struct writer *writer, const char *name, enum unit unit, const sample_list *list,
                          bool with_timers)
{
    struct json *json = &writer->json;
    int64_t total = 0;
    array_each(sample, list)
        total += sample->value;
    json_object(json, NULL);
    json_string(json, "type", "sampled");
    json_string(json, "name", name);
    json_string(json, "unit", unit == UNIT_COUNT ? "none" : unit_table[unit].name);
    json_integer(json, "startValue", 0);
    json_integer(json, "endValue", total);
    json_column(json, "samples", i, list->count,
                write_stack(writer, with_timers ? list->items[i].timer : 0, list->items[i].node));
    json_column(json, "weights", i, list->count, json_integer(json, NULL, list->items[i].value));
    json_object_end(json);
}

/* Returns how many threads have samples, and says whether they are few enough for time order. */
static size_t count_threads(const struct stacks *stacks, bool *in_time_order)
{
    size_t threads = 0, shares = 0;
    uint32_t thread = 0;
    for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share); shares++) {
        threads += !shares || share.thread != thread;
        thread = share.thread;
    }
    *in_time_order = shares <= MOST_SAMPLES_IN_TIME_ORDER;
    return threads;
}

/* Its samples have no times, so a gap is one with an empty stack. Neighbours with the same stack are one. */
static void write_with_gaps(struct writer *writer, const struct stacks *stacks)
{
    const struct metric *metric = stacks->metric;
    int64_t least_gap_ns = (int64_t)stacks_resolution_ns(stacks);
    sample_list list = { 0 };
    struct timeline timeline;
    for (timeline_begin(&timeline, stacks, 0); timeline_next_thread(&timeline); list.count = 0) {
        int64_t at_ns = (int64_t)stacks->selection.begin_ns;
        array_each(timed, &timeline.list) {
            int64_t gap_ns = (int64_t)timed->end_ns - timed->value - at_ns;
            if (gap_ns > least_gap_ns)
                array_push(&list, (struct sample){ .value = gap_ns });
            if (!list.count || list.items[list.count - 1].node != timed->node)
                array_push(&list, (struct sample){ .node = timed->node });
            list.items[list.count - 1].value += timed->value;
            at_ns += timed->value + (gap_ns > least_gap_ns ? gap_ns : 0);
        }
        write_profile(writer,
                      profile_format(writer->profile, "%s, %s", metric->title,
                                     thread_label(writer->profile, timeline.thread)),
                      metric->unit, &list, false);
    }
    timeline_end(&timeline);
    array_free(&list);
}

static bool has_few_moments(const struct stacks *stacks)
{
    size_t count = 0;
    for (struct timed_share timed = { 0 }; stacks_next_timed(stacks, stacks->metric->column, &timed);)
        count++;
    if (count > MOST_MOMENTS)
        profile_note(stacks->profile, "speedscope cannot show so many samples at their times: choose some "
                                      "with --from, --to or --thread");
    return count <= MOST_MOMENTS;
}

static void write_threads(struct writer *writer, const struct stacks *stacks)
{
    const struct metric *metric = stacks->metric;
    bool in_time_order;
    if (count_threads(stacks, &in_time_order) > 1) {
        sample_list all = { 0 };
        for (uint32_t id = 1; id < stacks->nodes.count; id++)
            if (stacks->nodes.items[id].self)
                array_push(&all, (struct sample){ .node = id, .value = stacks->nodes.items[id].self });
        write_profile(writer, profile_format(writer->profile, "%s, all threads", metric->title), metric->unit,
                      &all, false);
        array_free(&all);
    }
    if (stacks_have_moments(stacks) && metric->unit == UNIT_NANOSECONDS && has_few_moments(stacks)) {
        write_with_gaps(writer, stacks);
        return;
    }
    struct samples samples;
    for (samples_begin(&samples, stacks, in_time_order); samples_next_thread(&samples);) {
        const char *thread = thread_label(writer->profile, samples.thread);
        write_profile(writer, profile_format(writer->profile, "%s, %s", metric->title, thread), metric->unit,
                      &samples.list, false);
    }
    samples_end(&samples);
}

/* The same stacks again, each under the timers that were running. */
static void write_stacks_by_timer(struct writer *writer, const struct stacks *stacks)
{
    sample_list all = { 0 };
    struct samples samples;
    for (samples_begin(&samples, stacks, false); samples_next_thread(&samples);)
        array_each(sample, &samples.list)
            array_push(&all, *sample);
    samples_end(&samples);
    samples_merge(&all);
    if (all.count)
        write_profile(writer, profile_format(writer->profile, "%s, by timer", stacks->metric->title),
                      stacks->metric->unit, &all, true);
    array_free(&all);
}

static void write_timer_totals(struct writer *writer, const struct selection *selection)
{
    sample_list all = { 0 };
    array_each(total, &writer->profile->timer_totals)
        if (selection_has_timer_total(selection, total))
            array_push(&all, (struct sample){ .timer = total->timer, .value = (int64_t)total->self_ns });
    samples_merge(&all);
    if (all.count)
        write_profile(writer, "timers", UNIT_NANOSECONDS, &all, true);
    array_free(&all);
}

static void write_frame(struct writer *writer, uint32_t id)
{
    struct profile *profile = writer->profile;
    struct json *json = &writer->json;
    json_object(json, NULL);
    if (id >= profile->functions.count) {
        json_string(json, "name", profile->timers.items[id - profile->functions.count].name);
        json_string(json, "file", "[timer]");
    } else {
        const struct function *function = &profile->functions.items[id];
        json_string(json, "name", function->name);
        json_string(json, "file",
                    *function->file ? function->file : profile->modules.items[function->module].path);
        if (function->line)
            json_integer(json, "line", function->line);
    }
    json_object_end(json);
}

void speedscope_write(const struct stacks *stacks, FILE *out)
{
    struct writer writer = { .json.out = out,
                             .profile = stacks->profile,
                             .paths = { .stacks = stacks, .encode = encode_frame, .context = &writer } };
    struct json *json = &writer.json;
    json_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "name", export_title(stacks->profile));
    json_string(json, "exporter", "ringprof " RINGPROF_VERSION);
    json_integer(json, "activeProfileIndex", 0);
    json_array(json, "profiles");
    write_threads(&writer, stacks);
    if (stacks->profile->timers.count > 1) {
        write_stacks_by_timer(&writer, stacks);
        write_timer_totals(&writer, &stacks->selection);
    }
    if (!json->follows) /* speedscope needs one profile at least. */
        write_profile(&writer, stacks->metric->title, stacks->metric->unit, &(sample_list){ 0 }, false);
    json_array_end(json);
    json_object(json, "shared");
    json_column(json, "frames", i, writer.frames.ids.count, write_frame(&writer, writer.frames.ids.items[i]));
    json_object_end(json);
    json_object_end(json);
    putc_unlocked('\n', out);
    numbering_free(&writer.frames);
    paths_free(&writer.paths);
    array_free(&writer.timers);
}
