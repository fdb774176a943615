/* monitors.c: runs each monitor in a process of its own, feeds it the events, and stores its result. */
#include "collector/analyses/monitors/monitor.h"
#include "collector/events/stage.h"
#include "collector/store/labels.h"
#include "collector/store/modules.h"
#include "collector/store/names.h"
#include "collector/store/records.h"
#include "collector/store/stacks.h"

#include <sys/stat.h>

enum { MAX_RESULT_MIB = 8 };

static ARRAY(struct monitor) monitors;

static struct wire_record chunk[WIRE_CHUNK_RECORDS];
static size_t chunk_count;

typedef ARRAY(bool) flags;
static flags known_nodes, known_lines, known_modules, known_timers;

/* What the monitors were last told. */
static struct {
    uint64_t thread; /* A serial. 0: tell them again. */
    uint32_t timer;
    uint64_t time_ns;
} context;

/* An event may use a script's line that is defined in a ring that has yet to be read. That takes one more
 * poll at most, and the events are held back until then. */
static struct {
    ARRAY(uint32_t) locations;
    ARRAY(struct wire_record) records;
    bool has_grown; /* In this poll. */
} held;

static __typeof__(*observer) feed;

static bool add(const char *file, const char *collector, struct error *err)
{
    array_extend(&monitors, monitors.count + 1);
    observer = feed;
    if (monitor_open(&monitors.items[monitors.count - 1], file, collector, err))
        return true;
    char *prefix = text_format("monitor %s", file);
    error_prefix(err, prefix);
    free(prefix);
    return false;
}

/* Fails for one that cannot be found, compiled or loaded. Any other fault becomes a note in the profile. */
static bool start(const struct settings *settings, const char *collector, struct error *err)
{
    const char *list = settings->monitors;
    if (list && access(list, F_OK) == 0) /* A name may have a comma. */
        return add(list, collector, err);
    bool ok = true;
    for (struct bytes item; ok && list && list_next(&list, ",", &item);) {
        char *file = xstrndup(item.data, item.size);
        ok = add(file, collector, err);
        free(file);
    }
    return ok;
}

static void mark_time(void)
{
    context.thread = 0;
    context.time_ns = observer ? recording_now() : 0;
}

static void flush(void)
{
    for (size_t i = 0; held.locations.count && i < chunk_count; i++)
        array_push(&held.records, chunk[i]);
    observer = NULL;
    array_each(monitor, &monitors) {
        if (chunk_count && !held.locations.count)
            monitor_send(monitor, chunk, chunk_count);
        observer = monitor->is_fed ? feed : observer;
    }
    chunk_count = 0;
    mark_time();
}

static inline void put(uint32_t kind, uint32_t id, uint64_t first, uint64_t second, uint64_t third)
{
    chunk[chunk_count++] = (struct wire_record){ kind, id, { first, second, third } };
    if (unlikely(chunk_count == WIRE_CHUNK_RECORDS))
        flush();
}

static void put_bytes(const char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof *chunk) {
        struct wire_record part = { 0 };
        memcpy(&part, bytes + done, size - done < sizeof part ? size - done : sizeof part);
        put(part.kind, part.id, part.words[0], part.words[1], part.words[2]);
    }
}

static bool is_new(flags *known, uint32_t id)
{
    array_extend(known, id + 1);
    bool was_known = known->items[id];
    known->items[id] = true;
    return id && !was_known;
}

static void define_module(uint32_t id)
{
    const struct symbol_module *module = &module_get(id)->identity;
    size_t path_size = strlen(module->path) + 1, size = module->build_id_size + path_size;
    char *bytes =
        xmemdup(module->build_id_size ? (const void *)module->build_id : "", module->build_id_size, size);
    memcpy(bytes + module->build_id_size, module->path, path_size);
    put(WIRE_MODULE, id, size, module->build_id_size, module->kind);
    put_bytes(bytes, size);
    free(bytes);
}

static void define_line(const struct location *location)
{
    const struct named_frame *frame = &names.frames.items[location->naming.first_frame];
    const char *name = intern_text(&names.strings, names.functions.items[frame->function - 1].name);
    const char *file = intern_text(&names.strings, frame->file);
    size_t size = strlen(name) + strlen(file) + 2;
    char *bytes = text_format("%s%c%s", name, '\0', file);
    put(WIRE_LINE, location->module, size, location->address, frame->line);
    put_bytes(bytes, size);
    free(bytes);
}

static void define_node(uint32_t id)
{
    if (!is_new(&known_nodes, id))
        return;
    const struct node *node = &stacks.nodes.items[id];
    const struct location *location = &stacks.locations.items[node->location];
    define_node(node->parent);
    if (is_new(&known_modules, location->module))
        define_module(location->module);
    if (location->module && module_get(location->module)->identity.kind == SYMBOL_SCRIPT &&
        is_new(&known_lines, node->location)) {
        if (location->naming.frame_count) {
            define_line(location);
        } else {
            flush(); /* What is held back must not begin inside a definition. */
            array_push(&held.locations, node->location);
            held.has_grown = true;
        }
    }
    put(WIRE_NODE, id, node->parent, location->module, location->address);
}

/* Sends all that there is, unless a line is still to come. */
static void send_all(bool may_wait)
{
    flush();
    bool lacks_line = false;
    array_each(id, &held.locations)
        lacks_line |= !stacks.locations.items[*id].naming.frame_count;
    bool waits = may_wait && lacks_line && held.has_grown;
    held.has_grown = false;
    if (waits || !held.locations.count)
        return;
    __typeof__(held.locations) locations = held.locations;
    memset(&held.locations, 0, sizeof held.locations);
    array_each(id, &locations) {
        const struct location *location = &stacks.locations.items[*id];
        if (location->naming.frame_count) {
            define_module(location->module); /* That may have been held back too. */
            define_line(location);
        }
    }
    array_each(record, &held.records)
        put(record->kind, record->id, record->words[0], record->words[1], record->words[2]);
    flush();
    array_free(&locations);
    array_free(&held.records);
}

static void put_context(const struct thread *thread)
{
    if (thread->label && is_new(&known_timers, thread->label)) {
        const char *name = label_name(thread->label);
        put(WIRE_TIMER, thread->label, strlen(name) + 1, 0, 0);
        put_bytes(name, strlen(name) + 1);
    }
    put(WIRE_CONTEXT, thread->label, thread->process->pid, thread->tid, context.time_ns);
    context.thread = thread->serial;
    context.timer = thread->label;
}

/* What only a scope has asked for is no part of the recording that the monitors follow. */
static bool is_of_the_recording(enum ringprof_event_kind kind, const struct process *process)
{
    uint32_t modes = kind == RINGPROF_EVENT_SAMPLE      ? MODES_SAMPLED
                     : kind == RINGPROF_EVENT_LOCK_WAIT ? MODE_LOCKS
                     : kind == RINGPROF_EVENT_TIMER_START || kind == RINGPROF_EVENT_TIMER_STOP
                         ? MODE_TIMERS
                         : MODE_ALLOCATIONS;
    bool is_paused = process->scope_modes && modes != MODE_TIMERS && !recording.modes;
    return modes & recording.settings.modes && !is_paused;
}

static void feed(enum ringprof_event_kind kind, const struct thread *thread, uint32_t node, uint64_t address,
                 uint64_t size, uint64_t weight)
{
    if (unlikely(thread->process->had_scope) && !is_of_the_recording(kind, thread->process))
        return;
    if (unlikely(node >= known_nodes.count || !known_nodes.items[node]))
        define_node(node);
    if (unlikely(context.thread != thread->serial || context.timer != thread->label))
        put_context(thread);
    put(kind, node, address, size, weight);
}

static void on_process_end(struct process *process, const struct process_end *unused)
{
    (void)unused;
    if (!observer || !process->has_joined)
        return;
    put(WIRE_CONTEXT, 0, process->pid, 0, context.time_ns);
    put(RINGPROF_EVENT_PROCESS_END, 0, 0, 0, 0);
    context.thread = 0;
}

/* At once, so that a report on the running recording says it too. */
static void note_fault(struct monitor *monitor)
{
    if (monitor->fault && !monitor->is_noted)
        note_text(NULL, "monitor %s has no result: it %s", monitor->name, monitor->fault);
    monitor->is_noted = monitor->fault;
}

static void end_poll(void)
{
    if (!monitors.count)
        return;
    send_all(true);
    array_each(monitor, &monitors) {
        monitor_tend(monitor);
        note_fault(monitor);
    }
}

static void write_result(const struct monitor *monitor, size_t most)
{
    struct stat status = { 0 };
    fstat(monitor->result_fd, &status);
    char *result = xmalloc(most);
    ssize_t size = pread(monitor->result_fd, result, most, 0);
    if (size < status.st_size)
        note_text(NULL, "monitor %s has its result cut short: a profile holds %d MiB of results",
                  monitor->name, MAX_RESULT_MIB);
    struct record_monitor record = { text_bytes(monitor->name), { result, size > 0 ? size : 0 } };
    record_add((struct pending){ { RECORD_MONITOR, .monitor = record }, .owned = result });
}

/* Waits for them for as long as they make progress. */
static void finish(void)
{
    send_all(false);
    observer = NULL;
    array_each(monitor, &monitors) {
        monitor_wait(monitor);
        note_fault(monitor);
        if (!monitor->fault)
            write_result(monitor, (MAX_RESULT_MIB << 20) / monitors.count);
    }
}

/* They want to know when heap events came. */
static bool are_fed(void)
{
    return observer;
}

static int64_t longest_sleep_ns(void)
{
    return are_fed() ? MILLISECOND : INT64_MAX;
}

const struct stage monitors_analysis = {
    .start = start,
    .begin_poll = mark_time,
    .end_poll = end_poll,
    .longest_sleep_ns = longest_sleep_ns,
    .on_process_end = on_process_end,
    .has_last_word = are_fed,
    .finish = finish,
};
