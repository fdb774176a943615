/* pprof.c: pprof's profile.proto, through gzip. A location is one frame, with its names and no address. */
#include "report/exports/formats.h"
#include "report/exports/numbering.h"
#include "report/exports/paths.h"
#include "report/exports/protobuf.h"
#include "report/exports/samples.h"
#include "report/text/text.h"

/* The field numbers of each message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINE_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_LINE };

/* Servers tell the kind of a profile by the names that Go's runtime uses. Other metrics keep their own. */
static const char *const type_names[COLUMN_COUNT] = {
    [COLUMN_TIME] = "cpu",
    [COLUMN_BYTES] = "alloc_space",
    [COLUMN_CALLS] = "alloc_objects",
    [COLUMN_LIVE] = "inuse_space",
    [COLUMN_LOCK_WAIT] = "delay",
    [COLUMN_LOCK_COUNT] = "contentions",
    [COLUMN_FAULTS] = "faulted_space",
};

struct writer {
    struct profile *profile;
    struct gzip *gzip;
    message top, entry, part;
    struct intern strings;
    struct numbering frames, functions, modules;
};

/* pprof's ids count from 1. */
static uint32_t id_of(struct numbering *numbering, uint32_t id)
{
    return number_of(numbering, id) + 1;
}

static void put_text(struct writer *writer, message *to, unsigned field, const char *text)
{
    message_integer(to, field, intern_add(&writer->strings, text));
}

static void end_entry(struct writer *writer, unsigned field)
{
    message_nest(&writer->top, field, &writer->entry);
    gzip_drain(writer->gzip, &writer->top);
}

static void write_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    put_text(writer, &writer->entry, TYPE_NAME, name);
    put_text(writer, &writer->entry, TYPE_UNIT, unit);
    end_entry(writer, field);
}

static void write_heading(struct writer *writer, const struct stacks *stacks)
{
    const struct metric *metric = stacks->metric;
    const struct recording *recording = &writer->profile->recordings.items[1];
    const char *name = type_names[metric->column] ?: metric->name;
    write_type(writer, PROFILE_SAMPLE_TYPE, name, unit_table[metric->unit].name);
    uint64_t period = 1;
    if (metric->charge == CHARGE_ALLOCATION) {
        write_type(writer, PROFILE_PERIOD_TYPE, "space", "bytes");
        period = recording->sample_bytes ?: 1;
    } else if (metric->charge == CHARGE_WAIT) {
        write_type(writer, PROFILE_PERIOD_TYPE, "contentions", "count");
    } else {
        write_type(writer, PROFILE_PERIOD_TYPE, name, unit_table[metric->unit].name);
        period = metric->unit == UNIT_NANOSECONDS ? 1000000000 / (recording->rate_hz ?: 1) : 1;
    }
    message_integer(&writer->top, PROFILE_PERIOD, period);
    message_integer(&writer->top, PROFILE_TIME, recording->start_unix_ns + stacks->selection.begin_ns);
    message_integer(&writer->top, PROFILE_DURATION, stacks->selection.end_ns - stacks->selection.begin_ns);
    array_each(note, &writer->profile->notes)
        put_text(writer, &writer->top, PROFILE_COMMENT, *note);
}

static void put_label(struct writer *writer, message *labels, const char *key, const char *text)
{
    if (*text) {
        put_text(writer, &writer->part, LABEL_KEY, key);
        put_text(writer, &writer->part, LABEL_TEXT, text);
        message_nest(labels, SAMPLE_LABEL, &writer->part);
    }
}

/* Names, not ids: a server makes a series of each set of labels. */
static void start_sample(struct writer *writer, uint32_t thread, uint32_t timer)
{
    const struct profile *profile = writer->profile;
    writer->entry.count = 0;
    put_label(writer, &writer->entry, "process", thread_process(profile, thread)->name);
    put_label(writer, &writer->entry, "thread", profile->threads.items[thread].name);
    put_label(writer, &writer->entry, "timer", profile->timers.items[timer].name);
    int64_t rank = thread_process(profile, thread)->rank;
    if (rank >= 0)
        put_label(writer, &writer->entry, "rank", profile_format(writer->profile, "%lld", (long long)rank));
}

static char *encode_frame(void *context, const struct stack_node *node, char *end)
{
    struct writer *writer = context;
    uint32_t id = id_of(&writer->frames, node->frame);
    char *start = end - 1 - (31 - __builtin_clz(id)) / 7;
    leb_store((uint8_t *)start, id);
    return start;
}

static void write_samples(struct writer *writer, const struct stacks *stacks)
{
    struct paths paths = {
        .stacks = stacks, .encode = encode_frame, .context = writer, .innermost_first = true
    };
    struct samples samples;
    for (samples_begin(&samples, stacks, false); samples_next_thread(&samples);) {
        size_t labels_size = 0;
        array_each(sample, &samples.list) {
            if (sample == samples.list.items || sample->timer != sample[-1].timer) {
                start_sample(writer, samples.thread, sample->timer);
                labels_size = writer->entry.count;
            }
            writer->entry.count = labels_size;
            struct bytes path = paths_spell(&paths, sample->node);
            message_bytes(&writer->entry, SAMPLE_LOCATIONS, path.data, path.size);
            message_integer(&writer->entry, SAMPLE_VALUE, sample->value);
            end_entry(writer, PROFILE_SAMPLE);
        }
    }
    samples_end(&samples);
    paths_free(&paths);
}

static void write_location(struct writer *writer, uint32_t id)
{
    const struct frame *frame = &writer->profile->frames.items[id];
    const struct function *function = &writer->profile->functions.items[frame->function];
    message_integer(&writer->entry, LOCATION_ID, id_of(&writer->frames, id));
    if (function->module)
        message_integer(&writer->entry, LOCATION_MAPPING, id_of(&writer->modules, function->module));
    message_integer(&writer->part, LINE_FUNCTION, id_of(&writer->functions, frame->function));
    message_integer(&writer->part, LINE_NUMBER, frame_own_line(writer->profile, frame));
    message_nest(&writer->entry, LOCATION_LINE, &writer->part);
    end_entry(writer, PROFILE_LOCATION);
}

static void write_function(struct writer *writer, uint32_t id)
{
    const struct function *function = &writer->profile->functions.items[id];
    message_integer(&writer->entry, FUNCTION_ID, id_of(&writer->functions, id));
    put_text(writer, &writer->entry, FUNCTION_NAME, function->name);
    /* pprof takes a name that equals the system name for raw, and cuts out whatever it has in brackets. */
    if (strcmp(function->linkage, function->name) != 0 &&
        text_is_clean(function->linkage, strlen(function->linkage)))
        put_text(writer, &writer->entry, FUNCTION_SYSTEM_NAME, function->linkage);
    put_text(writer, &writer->entry, FUNCTION_FILE, function->file);
    message_integer(&writer->entry, FUNCTION_LINE, function->line);
    end_entry(writer, PROFILE_FUNCTION);
}

/* The flags keep readers from looking for the file to name its code again. */
static void write_mapping(struct writer *writer, uint32_t id)
{
    message_integer(&writer->entry, MAPPING_ID, id_of(&writer->modules, id));
    put_text(writer, &writer->entry, MAPPING_FILE, writer->profile->modules.items[id].path);
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
        message_integer(&writer->entry, flag, true);
    end_entry(writer, PROFILE_MAPPING);
}

/* Readers take the first mapping for the program. */
static void number_program_first(struct writer *writer)
{
    const char *title = export_title(writer->profile);
    for (uint32_t id = 1; id < writer->profile->modules.count && !writer->modules.ids.count; id++)
        if (strncmp(writer->profile->modules.items[id].name, title, strlen(title)) == 0)
            id_of(&writer->modules, id);
}

void pprof_write(const struct stacks *stacks, FILE *out)
{
    struct writer writer = { .profile = stacks->profile, .gzip = gzip_create(out) };
    number_program_first(&writer);
    write_heading(&writer, stacks);
    write_samples(&writer, stacks);
    array_each(id, &writer.frames.ids)
        write_location(&writer, *id);
    array_each(id, &writer.functions.ids)
        write_function(&writer, *id);
    array_each(id, &writer.modules.ids)
        write_mapping(&writer, *id);
    for (uint32_t id = 0; id <= writer.strings.strings.count; id++) {
        const char *text = intern_text(&writer.strings, id);
        message_bytes(&writer.top, PROFILE_STRING, text, strlen(text));
        gzip_drain(writer.gzip, &writer.top);
    }
    gzip_finish(writer.gzip, &writer.top);
    array_free(&writer.top);
    array_free(&writer.entry);
    array_free(&writer.part);
    intern_free(&writer.strings);
    numbering_free(&writer.frames);
    numbering_free(&writer.functions);
    numbering_free(&writer.modules);
}
