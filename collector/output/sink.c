#include "collector/output/sink.h"

#include "collector/store/modules.h"
#include "collector/store/names.h"

#include <fnmatch.h>

struct sinks sinks;

#define PUT(sink, kind, member, ...) \
    profile_writer_put((sink)->writer, &(struct record){ .type = (kind), .member = __VA_ARGS__ })

struct sink *sink_open(int fd, uint32_t modes)
{
    struct sink *sink = xmalloc(sizeof *sink);
    *sink = (struct sink){
        .writer = profile_writer_create(fd), .fd = fd, .modes = modes, .is_paused = !recording.arena->modes
    };
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    PUT(sink, RECORD_RECORDING, recording,
        { .start_unix_ns = recording.start_unix_ns,
          .begin_ns = recording.slice_start_ns,
          .modes = modes,
          .rate_hz = recording.settings.rate_hz,
          .sample_bytes = recording.settings.sample_bytes,
          .rank = recording.rank,
          .host = text_bytes(host),
          .session = text_bytes(recording.name) });
    array_push(&sinks, sink);
    return sink;
}

static uint32_t known(id_table *table, uint32_t id)
{
    array_extend(table, id + 1);
    return table->items[id];
}

static uint32_t sink_string(struct sink *sink, uint32_t id)
{
    if (id && !known(&sink->strings, id))
        sink->strings.items[id] =
            PUT(sink, RECORD_STRING, string, { text_bytes(intern_text(&names.strings, id)) });
    return id ? sink->strings.items[id] : 0;
}

static uint32_t sink_module(struct sink *sink, uint32_t id)
{
    if (id && !known(&sink->modules, id)) {
        const struct symbol_module *module = &module_get(id)->identity;
        sink->modules.items[id] = PUT(sink, RECORD_MODULE, module,
                                      { module->kind,
                                        module->file_size,
                                        module->modified_ns,
                                        text_bytes(module->path),
                                        { module->build_id, module->build_id_size } });
    }
    return id ? sink->modules.items[id] : 0;
}

static uint32_t sink_function(struct sink *sink, uint32_t id)
{
    if (!known(&sink->functions, id)) {
        struct record_function function = names.functions.items[id - 1];
        function.module = sink_module(sink, function.module);
        function.name = sink_string(sink, function.name);
        function.file = sink_string(sink, function.file);
        sink->functions.items[id] = PUT(sink, RECORD_FUNCTION, function, function);
    }
    return sink->functions.items[id];
}

static uint32_t sink_location(struct sink *sink, uint32_t id)
{
    if (!known(&sink->locations, id)) {
        const struct location *location = &stacks.locations.items[id];
        uint32_t module = sink_module(sink, location->module);
        sink->locations.items[id] = PUT(sink, RECORD_LOCATION, location, { module, location->address });
        if (module)
            array_push(&sink->unnamed, id);
        names_want(id);
    }
    return sink->locations.items[id];
}

uint32_t sink_node(struct sink *sink, uint32_t node)
{
    if (node && !known(&sink->nodes, node)) {
        uint32_t parent = sink_node(sink, stacks.nodes.items[node].parent);
        uint32_t location = sink_location(sink, stacks.nodes.items[node].location);
        sink->nodes.items[node] = PUT(sink, RECORD_NODE, node, { parent, location });
    }
    return node ? sink->nodes.items[node] : 0;
}

uint32_t sink_process(struct sink *sink, const struct process *process, bool again)
{
    uint32_t parent = idmap_get(&sink->members, 0, process->parent_serial);
    uint32_t *id = idmap_at(&sink->members, 0, process->serial);
    if (*id && !again)
        return *id;
    if (!*id)
        *id = ++sink->process_count;
    const struct shared_usage *usage = &process->usage, *base = &process->base;
    uint64_t cpu_ns = usage->cpu_ns > base->cpu_ns ? usage->cpu_ns - base->cpu_ns : 0;
    uint64_t system_ns = usage->system_ns > base->system_ns ? usage->system_ns - base->system_ns : 0;
    system_ns = system_ns < cpu_ns ? system_ns : cpu_ns;
    uint64_t end_ns = process->is_ended ? process->end_ns : recording_now();
    PUT(sink, RECORD_PROCESS, process,
        { .id = *id,
          .parent = parent < *id ? parent : 0,
          .pid = process->pid ? process->pid : process->jit.pid,
          .start_ns = process->start_ns < end_ns ? process->start_ns : end_ns,
          .end_ns = end_ns,
          .ending = process->ending,
          .status = process->status,
          .user_ns = cpu_ns - system_ns,
          .system_ns = system_ns,
          .peak_resident_bytes = process->peak_resident_bytes,
          .name = text_bytes(process->name),
          .arguments = process->arguments,
          .threads = process->threads_started,
          .ready_ns = process->ready_ns });
    return *id;
}

static bool is_main(const struct thread *thread)
{
    return thread->tid == (uint32_t)thread->process->jit.pid;
}

static bool is_chosen(const struct sink *sink, const struct thread *thread)
{
    if (sink->scope.process)
        return thread->tid == sink->scope.tid;
    const char *list = recording.settings.threads;
    if (!list || !thread->tid)
        return thread->tid;
    bool chosen = false;
    for (struct bytes item; !chosen && list_next(&list, ",", &item);) {
        char *glob = xstrndup(item.data, item.size);
        chosen = fnmatch(glob, thread->name, FNM_CASEFOLD) == 0 ||
                 (is_main(thread) && strcasecmp(glob, "main") == 0);
        /* The kernel keeps only the start of a long name. */
        chosen |= strlen(thread->name) == sizeof thread->name - 1 &&
                  strncasecmp(glob, thread->name, sizeof thread->name - 1) == 0;
        free(glob);
    }
    return chosen;
}

uint32_t sink_modes(const struct sink *sink, const struct thread *thread)
{
    uint32_t modes = sink->modes;
    if (sink->scope.process)
        modes = sink->scope.process == thread->process->serial ? modes : 0;
    else if (sink->is_paused) /* Timers are followed all the while. */
        modes &= ~(MODE_TIMERS | (thread->process->scope_modes ? UINT32_MAX : 0));
    return modes & MODE_TIME_THREAD && !is_chosen(sink, thread) ? modes & ~MODE_TIME_THREAD : modes;
}

bool sink_has_thread(const struct sink *sink, const struct thread *thread)
{
    return idmap_get(&sink->members, 0, thread->serial);
}

uint32_t sink_thread(struct sink *sink, const struct thread *thread, bool again)
{
    uint32_t process = sink_process(sink, thread->process, false);
    uint32_t *id = idmap_at(&sink->members, 0, thread->serial);
    if (*id && !again)
        return *id;
    if (!*id)
        *id = ++sink->thread_count;
    PUT(sink, RECORD_THREAD, thread,
        { .id = *id,
          .process = process,
          .tid = thread->tid,
          .flags = (is_main(thread) ? THREAD_MAIN : 0) | (is_chosen(sink, thread) ? THREAD_CHOSEN : 0),
          .start_ns = thread->start_ns,
          .end_ns = thread->end_ns,
          .name = text_bytes(thread->name) });
    return *id;
}

void sink_put_in_slice(struct sink *sink, const struct record *record)
{
    if (!sink->has_slice)
        PUT(sink, RECORD_SLICE, slice, sink->slice);
    sink->has_slice = true;
    profile_writer_put(sink->writer, record);
}

static void write_names(struct sink *sink)
{
    ARRAY(struct named_frame) frames = { 0 };
    size_t left = 0;
    array_each(id, &sink->unnamed) {
        const struct location *location = &stacks.locations.items[*id];
        frames.count = 0;
        for (uint32_t i = 0; i < location->frame_count; i++) {
            struct named_frame frame = names.frames.items[location->first_frame + i];
            frame.function = sink_function(sink, frame.function);
            frame.file = sink_string(sink, frame.file);
            array_push(&frames, frame);
        }
        if (frames.count)
            PUT(sink, RECORD_NAME, name,
                { sink->locations.items[*id], location->quality, frames.count, frames.items });
        else
            sink->unnamed.items[left++] = *id;
    }
    sink->unnamed.count = left;
    array_free(&frames);
}

bool sink_flush(struct sink *sink, struct error *err)
{
    write_names(sink);
    return profile_writer_flush(sink->writer, err);
}

void sink_withdraw(struct sink *sink)
{
    size_t kept = 0;
    array_each(other, &sinks)
        if (*other != sink)
            sinks.items[kept++] = *other;
    sinks.count = kept;
}

void sink_seal(struct sink *sink)
{
    struct error unheard; /* The file will lack its end, and the report says so. */
    write_names(sink);
    PUT(sink, RECORD_END, end, { recording.slice_start_ns });
    profile_writer_flush(sink->writer, &unheard);
}

void sink_close(struct sink *sink)
{
    sink_seal(sink);
    profile_writer_destroy(sink->writer);
    close(sink->fd);

    sink_withdraw(sink);
    id_table *tables[] = { &sink->modules,   &sink->locations, &sink->nodes, &sink->strings,
                           &sink->functions, &sink->unnamed,   &sink->timers };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        array_free(tables[i]);
    idmap_free(&sink->members);
    free(sink);
}
