/* load_run.c: the records of what ran, and of what it cost. */
#include "common/format/modes.h"
#include "report/model/loader.h"

static const char *text_of(struct loader *loader, struct bytes bytes)
{
    return profile_text(loader->profile, bytes.data, bytes.size);
}

static void reach(struct loader *loader, uint64_t time_ns)
{
    recording_of(loader)->end_ns = MAX(recording_of(loader)->end_ns, time_ns);
}

static void load_recording(struct loader *loader, const struct record_recording *from)
{
    struct recording *to = recording_of(loader);
    to->host = text_of(loader, from->host);
    to->start_unix_ns = from->start_unix_ns;
    to->begin_ns = to->end_ns = from->begin_ns;
    to->modes = from->modes;
    to->rate_hz = from->rate_hz;
    to->sample_bytes = from->sample_bytes;
    to->rank = (int64_t)from->rank - 1;
    loader->file.identity = (from->start_unix_ns + (uintptr_t)to->host) * 0x9e3779b97f4a7c15 + from->rank;
    uint32_t *series = idmap_at(&loader->series, 0, loader->file.identity);
    to->series = *series = *series ?: loader->file.recording;
}

static const char *arguments_text(struct loader *loader, struct bytes bytes)
{
    char *text = xmemdup(bytes.size ? bytes.data : "", bytes.size, bytes.size + 1);
    for (size_t i = 0; i + 1 < bytes.size; i++)
        text[i] = text[i] ?: ' ';
    const char *kept = profile_text(loader->profile, text, bytes.size);
    free(text);
    return kept;
}

/* Each rotated file has the usage of its own period, and a later record of a file replaces its earlier one.
 */
static void add_usage(struct loader *loader, struct process *to, const struct record_process *from)
{
    array_extend(&loader->file.usages, from->id + 1);
    struct load_usage *before = &loader->file.usages.items[from->id];
    to->user_ns += from->user_ns - before->user_ns;
    to->system_ns += from->system_ns - before->system_ns;
    uint64_t ready_ns = from->ready_ns ? from->ready_ns - 1 : before->ready_ns;
    to->ready_ns += ready_ns - before->ready_ns;
    to->knows_ready |= from->ready_ns != 0;
    to->throttled_ns += from->throttled_ns - before->throttled_ns;
    *before = (struct load_usage){ from->user_ns, from->system_ns, ready_ns, from->throttled_ns };
    to->cpus = MAX(to->cpus, from->cpus);
    to->cpu_limit = from->cpu_limit ?: to->cpu_limit;
    to->threads = MAX(to->threads, MIN(from->threads, UINT32_MAX));
    to->peak_resident_bytes = MAX(to->peak_resident_bytes, from->peak_resident_bytes);
}

/* Files may be named in any order, and the latest knows most about a process or a thread. */
static bool is_latest(struct loader *loader, uint32_t other_recording)
{
    return recording_of(loader)->begin_ns >= loader->profile->recordings.items[other_recording].begin_ns;
}

static void load_process(struct loader *loader, const struct record_process *from)
{
    struct profile *profile = loader->profile;
    struct load_file *file = &loader->file;
    if (from->id == file->processes.count) {
        uint32_t *id = idmap_at(&loader->processes, from->pid, file->identity * 31 + from->start_ns);
        if (!*id || *id >= file->first_process) {
            *id = profile->processes.count;
            array_push(&profile->processes, (struct process){ .recording = file->recording });
        }
        array_push(&file->processes, *id);
        recording_of(loader)->program = file->processes.items[1];
    }
    reach(loader, from->end_ns);
    uint32_t id = file->processes.items[from->id], parent = file->processes.items[from->parent];
    struct process *to = &profile->processes.items[id];
    add_usage(loader, to, from);
    to->parent = parent && parent < id ? parent : to->parent;
    if (!is_latest(loader, to->recording))
        return;
    to->recording = file->recording;
    to->name = text_of(loader, from->name);
    to->arguments = arguments_text(loader, from->arguments);
    to->pid = from->pid;
    to->rank = from->rank ? (int64_t)from->rank - 1 : recording_of(loader)->rank;
    to->ending = from->ending <= ENDING_EXEC ? from->ending : ENDING_RUNNING;
    to->status = from->status;
    to->start_ns = from->start_ns;
    to->end_ns = MAX(from->end_ns, from->start_ns);
}

static void load_thread(struct loader *loader, const struct record_thread *from)
{
    struct profile *profile = loader->profile;
    struct load_file *file = &loader->file;
    uint32_t process = file->processes.items[from->process];
    if (from->id == file->threads.count) {
        uint32_t *id = idmap_at(&loader->threads, process, (from->start_ns << 22) ^ from->tid);
        if (!*id || *id >= file->first_thread) {
            *id = profile->threads.count;
            array_extend(&profile->threads, *id + 1);
        }
        array_push(&file->threads, *id);
    }
    struct thread *to = &profile->threads.items[file->threads.items[from->id]];
    if (!is_latest(loader, to->recording))
        return;
    *to = (struct thread){ .name = text_of(loader, from->name),
                           .recording = file->recording,
                           .process = process,
                           .tid = from->tid,
                           .flags = from->flags,
                           .start_ns = from->start_ns,
                           .end_ns = from->end_ns ? from->end_ns : to->end_ns };
}

static void load_costs(struct loader *loader, const struct record_costs *from)
{
    struct profile *profile = loader->profile;
    struct load_file *file = &loader->file;
    if (from->column >= COLUMN_COUNT || from->space >= SPACE_COUNT || !from->count)
        return;
    struct cost_run run = { .thread = file->threads.items[from->thread],
                            .timer = file->timers.items[from->timer],
                            .slice = file->slice,
                            .first = profile->costs.count,
                            .count = from->count,
                            .space = from->space,
                            .column = from->column };
    if (peak_kind(run.column, run.space) < PEAK_KINDS)
        run.peak = thread_process(profile, run.thread)->peaks[peak_kind(run.column, run.space)].latest;
    array_push(&profile->runs, run);
    load_moments(loader, from);
    array_reserve(&profile->costs, profile->costs.count + from->count);
    bool may_shrink = run.column == COLUMN_LIVE || run.column == COLUMN_LIVE_BLOCKS;
    for (const struct cost *cost = from->costs; cost < from->costs + from->count; cost++) {
        int64_t value = cost->value < 0 && !may_shrink ? 0 : cost->value;
        add_to_sum(&loader->sums[run.column], value < 0 ? -(uint64_t)value : (uint64_t)value);
        uint32_t node = load_node_id(loader, cost->node) ?: UNKNOWN_NODE;
        profile->costs.items[profile->costs.count++] = (struct cost){ node, value };
    }
}

static void load_peak(struct loader *loader, const struct record_peak *from)
{
    if (from->kind >= PEAK_KINDS)
        return;
    uint32_t process = loader->file.processes.items[from->process], serial = ++loader->peak_count;
    struct peak *peak = &loader->profile->processes.items[process].peaks[from->kind];
    if (peak->serial >= loader->file.first_peak ||
        (from->tree_bytes ?: from->bytes) >= (peak->tree_bytes ?: peak->bytes))
        *peak = (struct peak){ from->time_ns, from->bytes, from->tree_bytes, serial, 0 };
    peak->latest = serial;
}

static void load_leak(struct loader *loader, const struct record_leak *from)
{
    struct profile *profile = loader->profile;
    struct cost cost = { from->node, (int64_t)from->bytes };
    add_to_sum(&loader->sums[COLUMN_COUNT], from->blocks);
    array_push(&profile->leaks, (struct leak){ .thread = loader->file.threads.items[from->thread],
                                               .timer = loader->file.timers.items[from->timer],
                                               .cost = profile->costs.count,
                                               .holder = load_node_id(loader, from->holder),
                                               .bytes = cost.value,
                                               .blocks = (int64_t)from->blocks });
    load_costs(loader, &(struct record_costs){ from->thread, from->timer, SPACE_HEAP, COLUMN_LOST, 1, &cost,
                                               0, NULL });
}

static void load_timer(struct loader *loader, const struct record_timer *from)
{
    struct timer timer = { .name = text_of(loader, from->name),
                           .parent = loader->file.timers.items[from->parent] };
    uint32_t *id = idmap_at(&loader->timers, timer.parent, (uintptr_t)timer.name);
    if (!*id) {
        *id = loader->profile->timers.count;
        array_push(&loader->profile->timers, timer);
    }
    array_push(&loader->file.timers, *id);
}

static void load_timer_total(struct loader *loader, const struct record_timer_total *from)
{
    add_to_sum(&loader->sums[COLUMN_COUNT], from->calls + from->inclusive_ns + from->self_ns);
    array_push(&loader->profile->timer_totals,
               (struct timer_total){ .slice = loader->file.slice,
                                     .thread = loader->file.threads.items[from->thread],
                                     .timer = loader->file.timers.items[from->timer],
                                     .calls = from->calls,
                                     .inclusive_ns = from->inclusive_ns,
                                     .self_ns = from->self_ns,
                                     .resident_bytes = from->resident_bytes });
}

static void load_memory(struct loader *loader, const struct record_memory *from)
{
    array_push(&loader->profile->memory,
               (struct memory_sample){ .slice = loader->file.slice,
                                       .process = loader->file.processes.items[from->process],
                                       .resident_bytes = from->resident_bytes,
                                       .bytes = { from->heap_bytes, from->mapped_bytes, from->pool_bytes } });
}

static void load_monitor(struct loader *loader, const struct record_monitor *from)
{
    size_t size = from->result.size;
    array_push(&loader->profile->monitors,
               (struct monitor_result){ .name = text_of(loader, from->name),
                                        .result = xmemdup(size ? from->result.data : "", size, size + 1),
                                        .size = size });
}

/* Files have these as text alone. */
static const struct {
    const char *phrase;
    uint32_t modes;
} blind_spots[] = {
    { " could not be profiled", UINT32_MAX },
    { " was not profiled", UINT32_MAX },
    { " were not profiled", UINT32_MAX },
    { " events are missing", UINT32_MAX },
    { " were not sampled", MODES_SAMPLED },
    { " bypasses the hooks", MODE_ALLOCATIONS },
    { "page faults were not recorded", MODE_FAULTS },
};

static void find_blind_modes(struct losses *losses, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(blind_spots); i++) {
        if (strstr(text, blind_spots[i].phrase) && blind_spots[i].modes & ~losses->blind_modes) {
            losses->blind_modes |= blind_spots[i].modes;
            losses->why_blind = text;
        }
    }
}

static void load_note(struct loader *loader, const struct record_note *from)
{
    struct profile *profile = loader->profile;
    uint32_t process = loader->file.processes.items[from->process];
    /* With no process it is about the whole recording. */
    struct unseen_frees *unseen_frees =
        process ? &profile->processes.items[process].unseen_frees : &recording_of(loader)->unseen_frees;
    struct losses *losses = &profile->processes.items[process].losses;
    const char *text = text_of(loader, from->text);
    switch (from->kind) {
    case NOTE_TEXT:
        find_blind_modes(losses, text);
        break;
    case NOTE_LOST_SAMPLES:
        add_to_sum(&losses->samples, from->count);
        break;
    case NOTE_LOST_EVENTS:
        add_to_sum(&losses->events, from->count);
        unseen_frees->lost_events = true;
        break;
    case NOTE_UNSEEN_TIME:
        add_to_sum(&losses->unseen_ns, from->count);
        break;
    case NOTE_PAUSED:
        add_to_sum(&recording_of(loader)->paused_ns, from->count);
        unseen_frees->paused = true;
        break;
    case NOTE_SCANNED:
        profile->processes.items[process].is_scanned = true;
        break;
    case NOTE_TICK_ONLY:
        profile->why_tick_only = *text ? text : "no perf clock ran";
        return;
    case NOTE_ATTACHED:
        *(from->count ? &profile->has_stops : &profile->has_copies) = true;
        break;
    default:
        break;
    }
    if (from->text.size)
        profile_add_note(profile, text);
}

void load_record(struct loader *loader, const struct record *record)
{
    switch (record->type) {
    case RECORD_RECORDING:
        load_recording(loader, &record->recording);
        break;
    case RECORD_PROCESS:
        load_process(loader, &record->process);
        break;
    case RECORD_THREAD:
        load_thread(loader, &record->thread);
        break;
    case RECORD_SLICE:
        loader->file.slice = loader->profile->slices.count;
        array_push(&loader->profile->slices, (struct slice){ record->slice.start_ns, record->slice.end_ns,
                                                             record->slice.resolution_ns });
        loader->profile->has_moments |= record->slice.resolution_ns != 0;
        reach(loader, record->slice.end_ns);
        break;
    case RECORD_COSTS:
        load_costs(loader, &record->costs);
        break;
    case RECORD_PEAK:
        load_peak(loader, &record->peak);
        break;
    case RECORD_MEMORY:
        load_memory(loader, &record->memory);
        break;
    case RECORD_TIMER:
        load_timer(loader, &record->timer);
        break;
    case RECORD_TIMER_TOTAL:
        load_timer_total(loader, &record->timer_total);
        break;
    case RECORD_MONITOR:
        load_monitor(loader, &record->monitor);
        break;
    case RECORD_NOTE:
        load_note(loader, &record->note);
        break;
    case RECORD_WAIT:
        load_wait(loader, &record->wait);
        break;
    case RECORD_STATES:
        load_states(loader, &record->states);
        break;
    case RECORD_LEAK:
        load_leak(loader, &record->leak);
        break;
    case RECORD_END:
        reach(loader, record->end.time_ns);
        break;
    default:
        load_code(loader, record);
    }
}
