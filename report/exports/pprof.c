/* pprof.c: pprof's profile.proto, through gzip. */
#include "report/exports/formats.h"
#include "report/exports/joint.h"
#include "report/exports/numbering.h"
#include "report/exports/paths.h"
#include "report/exports/protobuf.h"
#include "report/query/sites.h"
#include "report/text/text.h"
#include "symbolize/elf/layout.h"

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
    PROFILE_DEFAULT_TYPE,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_END,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_INLINE_FRAMES = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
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

/* No module's own addresses reach this far. */
#define MODULE_ROOM (UINT64_C(1) << 40)

struct writer {
    struct profile *profile;
    const struct query *query;
    struct gzip *gzip;
    message top, entry, part;
    struct intern strings;
    struct numbering sites, functions, modules;
    uint32_t *locations;            /* By site. */
    ARRAY(uint64_t) bases;          /* By a module's number: what is added to its addresses. */
    ARRAY(struct code_range) taken; /* By the modules whose base is 0. */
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

static const char *type_name(const struct metric *metric)
{
    return type_names[metric->column] ?: metric->name;
}

static void write_heading(struct writer *writer, const struct joint *joint)
{
    for (size_t i = 0; i < joint->count; i++) {
        const struct metric *metric = joint->metrics[i].stacks.metric;
        write_type(writer, PROFILE_SAMPLE_TYPE, type_name(metric), unit_table[metric->unit].name);
    }
    const struct stacks *stacks = &joint->metrics[0].stacks;
    const struct metric *metric = stacks->metric;
    const struct recording *recording = &writer->profile->recordings.items[1];
    const char *name = type_name(metric);
    put_text(writer, &writer->top, PROFILE_DEFAULT_TYPE, name);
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
    uint32_t id = id_of(&writer->sites, node->frame);
    char *start = end - 1 - (31 - __builtin_clz(id)) / 7;
    leb_store((uint8_t *)start, id);
    return start;
}

static void write_samples(struct writer *writer, struct joint *joint)
{
    struct paths paths = { .stacks = &joint->metrics[0].stacks,
                           .encode = encode_frame,
                           .context = writer,
                           .innermost_first = true };
    size_t labels_size = 0;
    for (uint32_t thread = UINT32_MAX, timer = 0; joint_next(joint);) {
        if (joint->thread != thread || joint->timer != timer) {
            start_sample(writer, thread = joint->thread, timer = joint->timer);
            labels_size = writer->entry.count;
        }
        writer->entry.count = labels_size;
        struct bytes path = paths_spell(&paths, joint->node);
        message_bytes(&writer->entry, SAMPLE_LOCATIONS, path.data, path.size);
        message_integers(&writer->entry, SAMPLE_VALUE, joint->values, joint->count);
        end_entry(writer, PROFILE_SAMPLE);
    }
    paths_free(&paths);
}

static bool has_addresses(const struct module *module)
{
    return module->file.kind == SYMBOL_ELF || module->file.kind == SYMBOL_VDSO;
}

/* pprof gives a function all the samples at its addresses, whatever their mapping, so no two may overlap. A
 * module stays at its file's own addresses where it can, since the pprof of an older Go knows no others. */
static uint64_t choose_base(struct writer *writer, struct code_range range)
{
    array_each(taken, &writer->taken)
        if (range.start < taken->end && taken->start < range.end)
            return writer->modules.ids.count * MODULE_ROOM;
    array_push(&writer->taken, range);
    return 0;
}

static uint64_t put_range(struct writer *writer, const struct module *module)
{
    struct code_range range = layout_find_code(&module->file);
    bool is_known = range.end;
    range.end = range.end ?: MODULE_ROOM;
    uint64_t base = choose_base(writer, range);
    message_integer(&writer->entry, MAPPING_START, base + range.start);
    /* A mapping of all memory tells pprof that the addresses are the file's own. */
    message_integer(&writer->entry, MAPPING_END, is_known || base ? base + range.end : UINT64_MAX);
    message_integer(&writer->entry, MAPPING_OFFSET, range.offset);
    return base;
}

/* Writes it when it is first used. The flags keep readers from looking for the file to name its code again.
 */
static uint32_t mapping_of(struct writer *writer, uint32_t id)
{
    const struct module *module = &writer->profile->modules.items[id];
    uint32_t mapping = id_of(&writer->modules, id);
    if (mapping <= writer->bases.count)
        return mapping;
    message_integer(&writer->entry, MAPPING_ID, mapping);
    array_push(&writer->bases, has_addresses(module) ? put_range(writer, module) : 0);
    put_text(writer, &writer->entry, MAPPING_FILE, module->path);
    char *build_id = text_hex(module->file.build_id, module->file.build_id_size);
    put_text(writer, &writer->entry, MAPPING_BUILD_ID, build_id);
    free(build_id);
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
        message_integer(&writer->entry, flag, true);
    end_entry(writer, PROFILE_MAPPING);
    return mapping;
}

static void put_line(struct writer *writer, uint32_t function, uint32_t line)
{
    message_integer(&writer->part, LINE_FUNCTION, id_of(&writer->functions, function));
    message_integer(&writer->part, LINE_NUMBER, line);
    message_nest(&writer->entry, LOCATION_LINE, &writer->part);
}

static void write_location(struct writer *writer, uint32_t site)
{
    const struct profile *profile = writer->profile;
    const struct location *location = &profile->locations.items[writer->locations[site]];
    uint32_t mapping = location->module ? mapping_of(writer, location->module) : 0;
    message_integer(&writer->entry, LOCATION_ID, id_of(&writer->sites, site));
    message_integer(&writer->entry, LOCATION_MAPPING, mapping);
    if (mapping && has_addresses(&profile->modules.items[location->module]))
        message_integer(&writer->entry, LOCATION_ADDRESS,
                        writer->bases.items[mapping - 1] + location->address);
    if (site < FIRST_SITE)
        put_line(writer, site, 0);
    for (uint32_t index = site_depth(location, site); index--;) {
        const struct frame *frame = location_frame(profile, location, index);
        if (!patterns_match(&writer->query->hide, function_name(profile, frame->function)))
            put_line(writer, frame->function, frame_own_line(profile, frame));
    }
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

/* Readers take the first mapping for the program. */
static void write_program_first(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const char *title = export_title(profile);
    array_each(site, &writer->sites.ids) {
        uint32_t module = profile->locations.items[writer->locations[*site]].module;
        if (module && strncmp(profile->modules.items[module].name, title, strlen(title)) == 0) {
            mapping_of(writer, module);
            return;
        }
    }
}

void pprof_write(const struct stacks *stacks, FILE *out)
{
    struct writer writer = { .profile = stacks->profile, .query = stacks->query, .gzip = gzip_create(out) };
    struct joint joint;
    joint_begin(&joint, stacks);
    write_heading(&writer, &joint);
    write_samples(&writer, &joint);
    joint_end(&joint);
    writer.locations = sites_find_locations(writer.profile);
    write_program_first(&writer);
    array_each(site, &writer.sites.ids)
        write_location(&writer, *site);
    array_each(id, &writer.functions.ids)
        write_function(&writer, *id);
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
    free(writer.locations);
    array_free(&writer.bases);
    array_free(&writer.taken);
    numbering_free(&writer.sites);
    numbering_free(&writer.functions);
    numbering_free(&writer.modules);
}
