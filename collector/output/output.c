#include "collector/output/output.h"

#include "collector/store/calls.h"
#include "collector/store/labels.h"
#include "collector/store/modules.h"
#include "collector/store/names.h"
#include "collector/store/stacks.h"
#include "common/base/sort.h"

#include <fnmatch.h>

__typeof__(outputs) outputs;

/* Added to a node's id once a stack has ended there. */
#define IS_WHOLE_STACK (UINT32_C(1) << 31)

#define PUT(output, kind, member, ...) \
    profile_writer_put((output)->writer, &(struct record){ .type = (kind), .member = __VA_ARGS__ })

struct output *output_open(int fd, uint32_t modes)
{
    outputs_put_pending();
    struct output *output = xmalloc(sizeof *output);
    *output = (struct output){
        .writer = profile_writer_create(fd), .fd = fd, .modes = modes, .is_paused = !recording.modes
    };
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    PUT(output, RECORD_RECORDING, recording,
        { .start_unix_ns = recording.start_unix_ns,
          .begin_ns = recording.slice_start_ns,
          .modes = modes,
          .rate_hz = recording.settings.rate_hz,
          .sample_bytes = recording.settings.sample_bytes,
          .rank = recording.rank,
          .host = text_bytes(host),
          .session = text_bytes(recording.name) });
    array_push(&outputs, output);
    return output;
}

ALWAYS_INLINE uint32_t known(id_table *table, uint32_t id)
{
    array_extend(table, id + 1);
    return table->items[id];
}

static uint32_t output_string(struct output *output, uint32_t id)
{
    if (id && !known(&output->strings, id))
        output->strings.items[id] =
            PUT(output, RECORD_STRING, string, { text_bytes(intern_text(&names.strings, id)) });
    return id ? output->strings.items[id] : 0;
}

static uint32_t output_module(struct output *output, uint32_t id)
{
    if (id && !known(&output->modules, id)) {
        const struct symbol_module *module = &module_get(id)->identity;
        output->modules.items[id] = PUT(output, RECORD_MODULE, module,
                                        { module->kind,
                                          module->file_size,
                                          module->modified_ns,
                                          text_bytes(module->path),
                                          { module->build_id, module->build_id_size } });
    }
    return id ? output->modules.items[id] : 0;
}

static uint32_t output_function(struct output *output, uint32_t id)
{
    if (!known(&output->functions, id)) {
        struct record_function function = names.functions.items[id - 1];
        function.module = output_module(output, function.module);
        function.name = output_string(output, function.name);
        function.file = output_string(output, function.file);
        output->functions.items[id] = PUT(output, RECORD_FUNCTION, function, function);
    }
    return output->functions.items[id];
}

static uint32_t output_location(struct output *output, uint32_t id, uint32_t callee)
{
    if (!known(&output->locations, id)) {
        const struct location *location = &stacks.locations.items[id];
        uint32_t module = output_module(output, location->module);
        output->locations.items[id] = PUT(output, RECORD_LOCATION, location, { module, location->address });
        if (module)
            array_push(&output->unnamed, id);
        names_want(id, callee, output->modes);
    }
    return output->locations.items[id];
}

static void output_call(struct output *output, uint32_t caller, uint32_t callee)
{
    uint32_t id = call_find(caller, callee);
    if (id && !known(&output->calls, id)) {
        output->calls.items[id] = true;
        array_push(&output->unanswered, id);
    }
}

static uint32_t output_caller(struct output *output, uint32_t node, uint32_t callee)
{
    if (node && !known(&output->nodes, node)) {
        const struct node *own = &stacks.nodes.items[node];
        uint32_t parent = output_caller(output, own->parent, own->location);
        uint32_t location = output_location(output, own->location, callee);
        output->nodes.items[node] = PUT(output, RECORD_NODE, node, { parent, location });
        output_call(output, stacks.nodes.items[own->parent].location, own->location);
    }
    return node ? output->nodes.items[node] & ~IS_WHOLE_STACK : 0;
}

uint32_t output_node(struct output *output, uint32_t node)
{
    if (!node || known(&output->nodes, node) & IS_WHOLE_STACK)
        return node ? output->nodes.items[node] & ~IS_WHOLE_STACK : 0;
    uint32_t id = output_caller(output, node, 0);
    output->nodes.items[node] |= IS_WHOLE_STACK;
    output_call(output, stacks.nodes.items[node].location, 0);
    return id;
}

uint32_t output_process(struct output *output, const struct process *process, bool again)
{
    uint32_t parent = idmap_get(&output->members, 0, process->parent_serial);
    uint32_t *id = idmap_at(&output->members, 0, process->serial);
    if (*id && !again)
        return *id;
    if (!*id)
        *id = ++output->process_count;
    const struct shared_usage *usage = &process->usage, *base = &process->base;
    uint64_t cpu_ns = usage->cpu_ns > base->cpu_ns ? usage->cpu_ns - base->cpu_ns : 0;
    uint64_t system_ns = usage->system_ns > base->system_ns ? usage->system_ns - base->system_ns : 0;
    system_ns = system_ns < cpu_ns ? system_ns : cpu_ns;
    uint64_t end_ns = process->is_ended ? process->end_ns : recording_now();
    PUT(output, RECORD_PROCESS, process,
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
          .ready_ns = process->ready_ns,
          .cpus = CPU_COUNT(&process->cpus),
          .cpu_limit = process->cpu_limit,
          .throttled_ns = process->throttled_ns,
          .rank = process->rank });
    return *id;
}

static bool is_chosen(const struct output *output, const struct thread *thread)
{
    if (output->scope.process)
        return thread->tid == output->scope.tid;
    const char *list = recording.settings.threads;
    if (!list || !thread->tid)
        return thread->tid;
    bool chosen = false;
    for (struct bytes item; !chosen && list_next(&list, ",", &item);) {
        char *glob = xstrndup(item.data, item.size);
        chosen = fnmatch(glob, thread->name, FNM_CASEFOLD) == 0 ||
                 (thread_is_main(thread) && strcasecmp(glob, "main") == 0);
        /* The kernel keeps only the start of a long name. */
        chosen |= !thread->has_own_name && strlen(thread->name) == KERNEL_NAME_LENGTH &&
                  strncasecmp(glob, thread->name, KERNEL_NAME_LENGTH) == 0;
        free(glob);
    }
    return chosen;
}

uint32_t output_modes(const struct output *output, const struct thread *thread)
{
    uint32_t modes = output->modes;
    if (output->scope.process)
        modes = output->scope.process == thread->process->serial ? modes : 0;
    else if (output->is_paused) /* Timers are followed all the while. */
        modes &= ~(MODE_TIMERS | (thread->process->scope_modes ? UINT32_MAX : 0));
    return modes & MODE_TIME_THREAD && !is_chosen(output, thread) ? modes & ~MODE_TIME_THREAD : modes;
}

bool output_has_thread(const struct output *output, const struct thread *thread)
{
    return idmap_get(&output->members, 0, thread->serial);
}

uint32_t output_thread(struct output *output, const struct thread *thread, bool again)
{
    uint32_t process = output_process(output, thread->process, false);
    uint32_t *id = idmap_at(&output->members, 0, thread->serial);
    if (*id && !again)
        return *id;
    if (!*id)
        *id = ++output->thread_count;
    PUT(output, RECORD_THREAD, thread,
        { .id = *id,
          .process = process,
          .tid = thread->tid,
          .flags =
              (thread_is_main(thread) ? THREAD_MAIN : 0) | (is_chosen(output, thread) ? THREAD_CHOSEN : 0),
          .start_ns = thread->start_ns,
          .end_ns = thread->end_ns,
          .name = text_bytes(thread->name) });
    return *id;
}

void output_put_in_slice(struct output *output, const struct record *record)
{
    if (!output->has_slice)
        PUT(output, RECORD_SLICE, slice, output->slice);
    output->has_slice = true;
    profile_writer_put(output->writer, record);
}

uint32_t output_label(struct output *output, uint32_t label)
{
    if (!label || !(output->modes & MODE_TIMERS))
        return 0;
    if (!known(&output->labels, label)) {
        uint32_t parent = output_label(output, labels.tree.places.items[label].parent);
        output->labels.items[label] =
            PUT(output, RECORD_TIMER, timer, { parent, text_bytes(label_name(label)) });
    }
    return output->labels.items[label];
}

static void translate_wait(struct output *output, const struct thread *thread, struct record_wait *wait)
{
    wait->thread = output_thread(output, thread, false);
    wait->timer = output_label(output, wait->timer);
    wait->node = output_node(output, wait->node);
    wait->ender_node = output_node(output, wait->ender_node);
    wait->variable = wait->variable ? output_location(output, wait->variable, 0) : 0;
}

static void translate_leak(struct output *output, const struct thread *thread, struct record_leak *leak)
{
    leak->thread = output_thread(output, thread, false);
    leak->timer = output_label(output, leak->timer);
    leak->node = output_node(output, leak->node);
    leak->holder = output_node(output, leak->holder);
}

/* The result lasts until the next call. */
static void translate_costs(struct output *output, const struct thread *thread, struct record_costs *costs)
{
    struct sorted {
        uint64_t node;
        int64_t value;
    };
    static ARRAY(struct cost) ours;
    ARRAY(struct sorted) sorted = { 0 };
    for (const struct cost *cost = costs->costs; cost < costs->costs + costs->count; cost++)
        array_push(&sorted, (struct sorted){ output_node(output, cost->node), cost->value });
    array_sort_by_key(&sorted);
    ours.count = 0;
    array_each(cost, &sorted) {
        if (ours.count && ours.items[ours.count - 1].node == cost->node)
            ours.items[ours.count - 1].value += cost->value;
        else
            array_push(&ours, (struct cost){ cost->node, cost->value });
    }
    array_free(&sorted);
    costs->count = ours.count;
    costs->costs = ours.items;
    costs->thread = output_thread(output, thread, false);
    costs->timer = output_label(output, costs->timer);
}

void output_put(struct output *output, const struct pending *pending)
{
    struct record record = pending->record;
    if (pending->modes &&
        !(pending->modes & (pending->thread ? output_modes(output, pending->thread) : output->modes)))
        return;
    uint32_t process = pending->process ? output_process(output, pending->process, false) : 0;
    if (record.type == RECORD_NOTE)
        record.note.process = process;
    if (record.type == RECORD_PEAK)
        record.peak.process = process;
    if (record.type == RECORD_TIMER_TOTAL && pending->thread) {
        record.timer_total.thread = output_thread(output, pending->thread, false);
        record.timer_total.timer = output_label(output, record.timer_total.timer);
    }
    if (record.type == RECORD_STATES && pending->thread)
        record.states.thread = output_thread(output, pending->thread, false);
    if (record.type == RECORD_WAIT && pending->thread)
        translate_wait(output, pending->thread, &record.wait);
    if (record.type == RECORD_LEAK && pending->thread)
        translate_leak(output, pending->thread, &record.leak);
    if (record.type == RECORD_COSTS && pending->thread)
        translate_costs(output, pending->thread, &record.costs);
    if (pending->modes)
        output_put_in_slice(output, &record);
    else
        profile_writer_put(output->writer, &record);
}

void outputs_put_pending(void)
{
    array_each(pending, &records.pending) {
        array_each(output, &outputs)
            output_put(*output, pending);
        free(pending->owned);
    }
    records.pending.count = 0;
}

/* With a caller, the name holds only there. */
static void write_name(struct output *output, uint32_t location, const struct naming *naming, uint32_t caller)
{
    static ARRAY(struct named_frame) frames;
    frames.count = 0;
    for (uint32_t i = 0; i < naming->frame_count; i++) {
        struct named_frame frame = names.frames.items[naming->first_frame + i];
        frame.function = output_function(output, frame.function);
        frame.file = output_string(output, frame.file);
        array_push(&frames, frame);
    }
    if (frames.count)
        PUT(output, caller ? RECORD_CHOICE : RECORD_NAME, name,
            { location, naming->quality, frames.count, frames.items, naming->wrappers, caller });
}

static void write_call(struct output *output, const struct call *call)
{
    uint32_t caller = output->locations.items[call->caller], previous = caller;
    for (uint32_t i = 0; i < call->step_count; i++) {
        const struct call_step *step = &calls.steps.items[call->first_step + i];
        uint32_t location = step->location ? output_location(output, step->location, 0) : 0;
        if (i + 1 < call->step_count)
            PUT(output, RECORD_TAIL_CALL, tail_call,
                { caller, output->locations.items[call->callee], i, location, step->is_exact });
        write_name(output, location, &step->choice, previous);
        previous = location;
    }
}

static void write_latest(struct output *output)
{
    outputs_put_pending();
    array_each(id, &output->unanswered)
        if (*id <= calls.answered)
            write_call(output, &calls.all.items[*id - 1]);
    array_filter(id, &output->unanswered, *id > calls.answered);
    array_each(id, &output->unnamed)
        write_name(output, output->locations.items[*id], &stacks.locations.items[*id].naming, 0);
    array_filter(id, &output->unnamed, !stacks.locations.items[*id].naming.frame_count);
}

bool output_flush(struct output *output, struct error *err)
{
    write_latest(output);
    return profile_writer_flush(output->writer, err);
}

void output_withdraw(struct output *output)
{
    outputs_put_pending();
    array_filter(other, &outputs, *other != output);
}

void output_seal(struct output *output)
{
    struct error unheard; /* The file will lack its end, and the report says so. */
    write_latest(output);
    PUT(output, RECORD_END, end, { recording.slice_start_ns });
    profile_writer_flush(output->writer, &unheard);
}

void output_close(struct output *output)
{
    output_seal(output);
    profile_writer_destroy(output->writer);
    close(output->fd);

    output_withdraw(output);
    id_table *tables[] = { &output->modules, &output->locations, &output->nodes,
                           &output->strings, &output->functions, &output->unnamed,
                           &output->labels,  &output->calls,     &output->unanswered };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        array_free(tables[i]);
    idmap_free(&output->members);
    free(output);
}
