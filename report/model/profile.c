#include "report/model/profile.h"

#include "report/text/text.h"

#include <signal.h>
#include <stdarg.h>

const char *const marker_names[MARKER_LIMIT] = {
    [MARKER_TRUNCATED] = "[truncated]",
    [MARKER_LOST] = "[lost]",
    [MARKER_UNSAMPLED] = "[unsampled]",
    [MARKER_RINGPROF] = "[ringprof]",
    [MARKER_RELEASED_BY] = "[released by]",
    [MARKER_OTHER] = "[other]",
    [MARKER_BLOCKED] = "[blocked]",
    [MARKER_UNSEEN_RELEASE] = "[unseen release]",
    [MARKER_HIDDEN] = "[hidden]",
    [MARKER_UNKNOWN] = "[unknown]",
    [MARKER_MERGED] = "[merged]",
    [MARKER_ELIDED] = "[frames omitted]",
    [MARKER_KERNEL] = "[kernel]",
    [MARKER_GIL] = "[GIL]",
    [MARKER_FREE] = "[free memory in the allocator]",
    [MARKER_STACKS] = "[thread stacks]",
    [MARKER_FILES] = "[mapped files]",
    [MARKER_GLOBALS] = "[global variables]",
    [MARKER_UNSEEN] = "[memory that no hook saw]",
    [MARKER_INHERITED] = "[inherited at the fork]",
    [MARKER_UNMEASURED] = "[too brief to measure]",
    [MARKER_REGION] = "[OpenMP region]",
    [MARKER_BARRIER] = "[OpenMP barrier]",
    [MARKER_LOADING] = "[loading]",
    [MARKER_EXIT] = "[exit]",
};

void profile_init(struct profile *profile)
{
    *profile = (struct profile){ 0 };
    const char *none = profile_raw_text(profile, NULL, 0);
    array_push(&profile->recordings, (struct recording){ .path = none, .host = none, .rank = -1 });
    array_push(&profile->processes, (struct process){ .name = none, .arguments = none, .rank = -1 });
    array_push(&profile->threads, (struct thread){ .name = none });
    array_push(&profile->modules, (struct module){ .path = none, .name = none, .file.path = none });
    array_push(&profile->functions, (struct function){ .name = none, .linkage = none, .file = none });
    array_push(&profile->frames, (struct frame){ .file = none });
    array_push(&profile->locations, (struct location){ 0 });
    array_push(&profile->tail_calls, (struct tail_call){ 0 });
    array_push(&profile->slices, (struct slice){ 0 });
    array_push(&profile->timers, (struct timer){ .name = none });
    tree_init(&profile->nodes);
    for (unsigned marker = 0; marker < MARKER_LIMIT; marker++) {
        const char *name = profile_string(profile, marker_names[marker]);
        array_push(&profile->functions, (struct function){ .name = name, .linkage = name, .file = none });
    }
}

void profile_free(struct profile *profile)
{
    array_each(module, &profile->modules)
        free((void *)module->file.build_id);
    array_each(monitor, &profile->monitors)
        free(monitor->result);
    array_free(&profile->recordings);
    array_free(&profile->processes);
    array_free(&profile->threads);
    array_free(&profile->modules);
    array_free(&profile->functions);
    array_free(&profile->frames);
    array_free(&profile->locations);
    array_free(&profile->tail_calls);
    array_free(&profile->slices);
    array_free(&profile->timers);
    array_free(&profile->chains);
    array_free(&profile->costs);
    array_free(&profile->runs);
    array_free(&profile->moments);
    array_free(&profile->waits);
    array_free(&profile->leaks);
    array_free(&profile->states);
    array_free(&profile->memory);
    array_free(&profile->timer_totals);
    array_free(&profile->monitors);
    array_free(&profile->notes);
    tree_free(&profile->nodes);
    free(profile->activities);
    intern_free(&profile->strings);
    idmap_free(&profile->function_ids);
    idmap_free(&profile->frame_ids);
    idmap_free(&profile->raw_ids);
    idmap_free(&profile->note_ids);
    idmap_free(&profile->tail_call_ids);
    idmap_free(&profile->choices);
}

const char *profile_raw_text(struct profile *profile, const char *text, size_t size)
{
    static const char none[] = ""; /* One address, which a literal in an inline function would not have. */
    uint32_t id = intern_add_bytes(&profile->strings, text, size);
    return id ? intern_text(&profile->strings, id) : none;
}

const char *profile_text(struct profile *profile, const char *text, size_t size)
{
    size = size ? strnlen(text, size) : 0;
    if (text_is_clean(text, size))
        return profile_raw_text(profile, text, size);
    char *cleaned = text_clean(text, size);
    const char *kept = profile_raw_text(profile, cleaned, strlen(cleaned));
    free(cleaned);
    uint32_t raw = intern_add_bytes(&profile->strings, text, size);
    *idmap_at(&profile->raw_ids, 0, (uintptr_t)kept) = raw;
    return kept;
}

const char *profile_string(struct profile *profile, const char *text)
{
    return profile_text(profile, text, text ? strlen(text) : 0);
}

const char *profile_original_text(const struct profile *profile, const char *clean)
{
    uint32_t raw = idmap_get(&profile->raw_ids, 0, (uintptr_t)clean);
    return raw ? intern_text(&profile->strings, raw) : clean;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 29);
}

uint32_t profile_function(struct profile *profile, const struct function *function)
{
    uint64_t hash = mix(mix(0, (uintptr_t)function->linkage), (uintptr_t)function->file);
    hash = mix(mix(hash, (uint64_t)function->module << 32 | function->line), function->address);
    for (uint32_t collisions = 0;; collisions++) {
        uint32_t *id = idmap_at(&profile->function_ids, collisions, hash);
        if (!*id) {
            array_push(&profile->functions, *function);
            return *id = profile->functions.count - 1;
        }
        const struct function *known = &profile->functions.items[*id];
        if (known->linkage == function->linkage && known->file == function->file &&
            known->module == function->module && known->line == function->line &&
            known->address == function->address)
            return *id;
    }
}

uint32_t profile_frame(struct profile *profile, const struct frame *frame)
{
    uint64_t hash =
        mix(mix(frame->inlined, (uintptr_t)frame->file), (uint64_t)frame->function << 32 | frame->line);
    for (uint32_t collisions = 0;; collisions++) {
        uint32_t *id = idmap_at(&profile->frame_ids, collisions, hash);
        if (!*id) {
            array_push(&profile->frames, *frame);
            return *id = profile->frames.count - 1;
        }
        const struct frame *known = &profile->frames.items[*id];
        if (known->function == frame->function && known->file == frame->file && known->line == frame->line &&
            known->inlined == frame->inlined)
            return *id;
    }
}

uint32_t profile_add_location(struct profile *profile, uint32_t module, uint64_t address)
{
    struct location location = { .address = address, .module = module };
    if (!module) {
        struct frame frame = { .file = profile->frames.items[0].file,
                               .function =
                                   marker_function(address < MARKER_COUNT ? address : MARKER_UNKNOWN) };
        location.first = profile->chains.count;
        location.count = 1;
        array_push(&profile->chains, profile_frame(profile, &frame));
    }
    array_push(&profile->locations, location);
    return profile->locations.count - 1;
}

void profile_name_location(struct profile *profile, uint32_t id, enum symbol_quality quality,
                           const struct symbol_frame *frames, size_t count)
{
    struct location *location = &profile->locations.items[id];
    /* A debug file may be all that is left, and has no code to tell by. */
    bool was_wrapper = location->count && location->wrappers == location->count &&
                       frames[count - 1].signature != SIGNATURE_UNFIT;
    location->wrappers = was_wrapper ? count : symbol_count_wrappers(frames, count);
    location->quality = quality;
    location->is_named_late = true;
    location->first = profile->chains.count;
    location->count = count;
    for (size_t i = count; i--;) {
        const struct symbol_frame *from = &frames[i];
        struct function function = {
            .name = profile->functions.items[0].name,
            .linkage = profile_raw_text(profile, from->name, from->name ? strlen(from->name) : 0),
            .file = profile_string(profile, from->function_file),
            .line = from->function_line,
            .module = location->module,
            .address = from->name || from->function_address ? from->function_address : location->address,
        };
        struct frame frame = { .file = profile_string(profile, from->file),
                               .function = profile_function(profile, &function),
                               .line = from->line,
                               .inlined = i + 1 < count };
        array_push(&profile->chains, profile_frame(profile, &frame));
    }
}

void profile_replace_nodes(struct profile *profile, struct tree *tree, const uint32_t *moved)
{
    array_each(cost, &profile->costs)
        cost->node = moved[cost->node];
    array_each(leak, &profile->leaks)
        leak->holder = moved[leak->holder];
    array_each(wait, &profile->waits) {
        wait->node = moved[wait->node];
        wait->ender_node = moved[wait->ender_node];
    }
    tree_drop_index(tree);
    tree_free(&profile->nodes);
    profile->nodes = *tree;
}

const char *profile_format(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    const char *kept = profile_string(profile, text);
    free(text);
    return kept;
}

void profile_add_note(struct profile *profile, const char *note)
{
    uint32_t *id = idmap_at(&profile->note_ids, 0, (uintptr_t)note);
    if (!*id) {
        array_push(&profile->notes, note);
        *id = profile->notes.count;
    }
}

static const char *label(struct profile *profile, const struct process *process, const char *name,
                         uint32_t id)
{
    int64_t rank = process->rank;
    if (!*name)
        name = *process->name ? process->name : marker_names[MARKER_UNKNOWN];
    if (!id)
        return name;
    return rank < 0 ||
                   (profile->series_count <= 1 && rank == profile->recordings.items[process->recording].rank)
               ? profile_format(profile, "%s (%u)", name, id)
               : profile_format(profile, "rank %lld: %s (%u)", (long long)rank, name, id);
}

const char *process_label(struct profile *profile, uint32_t id)
{
    const struct process *process = &profile->processes.items[id];
    return label(profile, process, process->name, process->pid);
}

const char *thread_label(struct profile *profile, uint32_t id)
{
    const struct thread *thread = &profile->threads.items[id];
    return label(profile, thread_process(profile, id), thread->name, thread->tid);
}

const char *process_ending_text(struct profile *profile, uint32_t id)
{
    const struct process *process = &profile->processes.items[id];
    const char *signal = process->status && process->status < NSIG ? sigabbrev_np(process->status) : NULL;
    switch (process->ending) {
    case ENDING_EXIT:
    case ENDING_QUICK:
        return process->status == STATUS_UNKNOWN
                   ? "ended"
                   : profile_format(profile, "exited with status %u", process->status);
    case ENDING_EXEC:
        return "was replaced by exec";
    case ENDING_SIGNAL:
        return signal            ? profile_format(profile, "was killed by SIG%s", signal)
               : process->status ? profile_format(profile, "was killed by signal %u", process->status)
                                 : "was killed";
    default:
        return profile->recordings.items[process->recording].state == RECORDING_RUNNING ? "is still running"
                                                                                        : "was still running";
    }
}

/* Files may have been read in any order, so ids settle only ties. */
static bool started_before(const struct process *a, const struct process *b)
{
    return (COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a, b)) < 0;
}

uint32_t process_after_execs(const struct profile *profile, uint32_t id)
{
    const struct process *last = &profile->processes.items[id];
    uint32_t series = profile->recordings.items[last->recording].series;
    while (last->ending == ENDING_EXEC) {
        const struct process *next = NULL;
        array_each(other, &profile->processes)
            if (other->pid == last->pid && profile->recordings.items[other->recording].series == series &&
                started_before(last, other) && (!next || started_before(other, next)))
                next = other;
        if (!next)
            break;
        last = next;
    }
    return last - profile->processes.items;
}
