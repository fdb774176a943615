/* watch.c: learns the names of generated code as it runs: from a jitdump file, or by asking a JVM. */
#include "collector/events/stage.h"
#include "collector/outside/target.h"
#include "collector/sources/generated/jvm.h"
#include "collector/store/generated.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#define DUMP_GAP_NS (20 * MILLISECOND)
#define ANSWER_GAP_NS (2 * MILLISECOND)
#define SHORTEST_ERA_NS (100 * MILLISECOND)

enum {
    MAPS_REST = 200,   /* Reading the maps is followed by a rest so many times as long, */
    ANSWER_REST = 100, /* and so is reading a JVM's answer, which took about as long to write. */
    ERAS_IN_AGE = 8,
    LEAST_MISSED = 8,
};

struct watch {
    uint64_t next_maps_ns, next_era_ns;
    FILE *dump;
    off_t dump_bytes;
    uint64_t read_ns; /* When the dump was last looked at, or the JVM last answered. */
    struct jvm jvm;
    uint64_t asked_ns, next_ask_ns, rest_ns;
};

extern const struct stage generated_source;
STAGE_STATE(generated_source, process, struct watch, watch_of)

static ARRAY(struct process *) urgent; /* Those that have a dump, or are a JVM. */

static struct jitcode *code_of(struct process *process)
{
    struct generated *generated = generated_of(&process->jit);
    return generated->code = generated->code ?: jitcode_create();
}

/* A runtime maps its dump as code, so that perf hears of it. A fork has its parent's too. */
static FILE *open_if_dump(const struct process *process, const struct proc_mapping *mapping)
{
    char name[32], path[PATH_MAX + 160];
    if (!mapping->path || !mapping->is_code)
        return NULL;
    snprintf(name, sizeof name, "jit-%d.dump", process->jit.inner_pid ?: process->jit.pid);
    if (strcmp(basename(mapping->path), name) != 0)
        return NULL;
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/root%s", process->pid, mapping->path);
    const char *const paths[] = { path, mapping->path };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (stat(paths[i], &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == mapping->inode)
            return fopen(paths[i], "re");
    return NULL;
}

static bool is_urgent(const struct watch *watch)
{
    return watch->dump || (watch->jvm.home && watch->jvm.counters);
}

static bool is_mapped_elsewhere(const struct mapping *mapping, const code_list *codes)
{
    array_each(other, codes)
        if (other->mapping.inode == mapping->inode &&
            other->mapping.start - other->mapping.offset != mapping->start - mapping->offset)
            return true;
    return false;
}

/* It does no harm to list the original too. */
static void note_copies(struct generated *generated, code_list *codes)
{
    generated->copies.count = 0;
    array_each(code, codes) {
        if (is_mapped_elsewhere(&code->mapping, codes))
            code_identify(code, -1);
        if (code->module)
            array_push(&generated->copies, (struct code_copy){ code->mapping.start, code->mapping.end,
                                                               code->segments.bias, code->module });
    }
}

static void read_maps(struct process *process, struct watch *watch)
{
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    FILE *maps = proc_open(process->pid, process->pid, "maps");
    if (!maps)
        return;
    bool was_urgent = is_urgent(watch);
    struct proc_mapping mapping;
    code_list codes = { 0 };
    while (proc_next_mapping(maps, &mapping)) {
        watch->dump = watch->dump ?: open_if_dump(process, &mapping);
        jvm_notice(&watch->jvm, &mapping);
        if (mapping.is_code && mapping.path && !mapping.is_shared && !process->is_attached)
            array_push(&codes,
                       (struct code){ .mapping = { process->pid, mapping.start, mapping.end, mapping.offset,
                                                   mapping.inode, .path = xstrdup(mapping.path) } });
    }
    if (codes.count)
        note_copies(generated_of(&process->jit), &codes);
    codes_free(&codes);
    if (watch->jvm.home && process->is_attached)
        for (rewind(maps); proc_next_mapping(maps, &mapping);)
            jvm_judge(&watch->jvm, &mapping);
    fclose(maps);
    if (is_urgent(watch) && !was_urgent)
        array_push(&urgent, process);
    watch->next_maps_ns = recording_now() + MAPS_REST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

static void read_dump(struct process *process, struct watch *watch)
{
    uint64_t now_ns = recording_now();
    process->jit.time_ns = MAX(watch->read_ns, 1);
    watch->dump_bytes =
        jitcode_read_dump(code_of(process), watch->dump, recording.start_ns + (int64_t)watch->read_ns);
    watch->read_ns = now_ns;
}

static bool begins_era(const struct process *process, struct watch *watch)
{
    uint64_t now_ns = recording_now();
    if (now_ns < watch->next_era_ns)
        return false;
    watch->next_era_ns = now_ns + MAX(SHORTEST_ERA_NS, (now_ns - process->joined_ns) / ERAS_IN_AGE);
    return true;
}

/* Its code changes most while it warms up, and no answer can be had as it exits. */
static void ask_if_due(struct process *process, struct watch *watch, bool is_new_era)
{
    struct generated *generated = process->jit.generated;
    if (!generated || watch->jvm.state != JVM_IDLE ||
        recording_now() < MAX(watch->next_ask_ns, process->joined_ns + SHORTEST_ERA_NS) ||
        !(generated->missed >= LEAST_MISSED ||
          (is_new_era && generated->met && recording_now() > process->joined_ns + SECOND)))
        return;
    generated->met = generated->missed = 0;
    if (process->is_attached && !watch->jvm.was_started) /* They say whether it may be signalled. */
        read_maps(process, watch);
    watch->asked_ns = recording_now();
    jvm_ask(&watch->jvm, process);
    if (watch->jvm.state == JVM_IDLE) /* It was not ready. */
        watch->next_ask_ns = watch->next_era_ns;
}

static void take_answer(struct process *process, struct watch *watch)
{
    FILE *map = jvm_continue(&watch->jvm, process);
    if (!map)
        return;
    uint64_t now_ns = recording_now();
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    jitcode_read_map(code_of(process), map, recording.start_ns + (int64_t)watch->read_ns);
    fclose(map);
    struct generated *generated = process->jit.generated;
    /* Without frame pointers, some frames are no code at all, and no answer will ever have them. */
    bool was_of_use = generated_name(generated);
    uint64_t rest_ns = ANSWER_REST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    watch->rest_ns = was_of_use ? rest_ns : MAX(rest_ns, MIN(2 * watch->rest_ns, 2 * SECOND));
    watch->next_ask_ns = now_ns + watch->rest_ns;
    watch->read_ns = process->jit.time_ns = now_ns;
    generated->era++;
    generated->met = generated->missed = 0;
}

static void tend(struct process *process)
{
    struct watch *watch = watch_of(process);
    struct generated *generated = process->jit.generated;
    bool is_new_era = generated && begins_era(process, watch);
    if (recording_now() >= watch->next_maps_ns &&
        (atomic_exchange(&process->shared->has_mapped_code, false) ||
         (is_new_era && generated->met && !is_urgent(watch))))
        read_maps(process, watch);
    if (watch->dump) /* The runtime may be keeping its records in a buffer. */
        generated_of(&process->jit)->era += is_new_era;
    else if (is_urgent(watch))
        ask_if_due(process, watch, is_new_era);
    else if (is_new_era)
        generated->met = 0;
}

static void begin_poll(void)
{
    array_each(item, &processes) {
        struct process *process = *item;
        if (process->shared && !process->is_dead && process->shared->ending == ENDING_RUNNING &&
            (process->jit.generated || process->shared->has_mapped_code))
            tend(process);
    }
    array_each(process, &urgent)
        if (watch_of(*process)->dump)
            read_dump(*process, watch_of(*process));
}

/* Only samples say when they were taken. Other events count as from before whatever the dump has gained. */
static void end_poll(void)
{
    array_each(process, &urgent)
        (*process)->jit.time_ns = watch_of(*process)->read_ns;
}

static uint64_t wake(void)
{
    uint64_t due_ns = UINT64_MAX;
    array_each(process, &urgent) {
        struct watch *watch = watch_of(*process);
        uint64_t now_ns = recording_now();
        struct stat status;
        if (jvm_is_busy(&watch->jvm)) {
            take_answer(*process, watch);
            due_ns = MIN(due_ns, now_ns + MAX(ANSWER_GAP_NS, (now_ns - watch->asked_ns) / 4));
        }
        if (!watch->dump)
            continue;
        if (now_ns >= watch->read_ns + DUMP_GAP_NS) {
            if (fstat(fileno(watch->dump), &status) == 0 && status.st_size != watch->dump_bytes)
                arena_wake_collector(recording.arena);
            else
                (*process)->jit.time_ns = watch->read_ns = now_ns;
        }
        due_ns = MIN(due_ns, MAX(watch->read_ns + DUMP_GAP_NS, now_ns + MILLISECOND));
    }
    return due_ns;
}

static void catch_up(struct process *process)
{
    struct watch *watch = watch_of_if_any(process);
    if (watch && jvm_is_busy(&watch->jvm))
        take_answer(process, watch);
    if (watch && watch->dump)
        read_dump(process, watch);
    if (process->jit.generated)
        generated_name(process->jit.generated);
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (slice->is_whole || process->is_ended)
        catch_up(process);
}

/* A JVM that runs on is left with none of our files. */
static void finish(void)
{
    uint64_t limit_ns = recording_now() + SECOND;
    array_each(process, &urgent) {
        struct watch *watch = watch_of(*process);
        while (jvm_is_busy(&watch->jvm) && !(*process)->is_dead && recording_now() < limit_ns) {
            recording_sleep(ANSWER_GAP_NS);
            take_answer(*process, watch);
        }
        jvm_free(&watch->jvm, *process);
    }
}

static void free_process(struct process *process)
{
    struct watch *watch = watch_of_if_any(process);
    generated_free(&process->jit);
    if (!watch)
        return;
    array_filter(other, &urgent, *other != process);
    jvm_free(&watch->jvm, process);
    if (watch->dump)
        fclose(watch->dump);
}

const struct stage generated_source = {
    .begin_poll = begin_poll,
    .end_poll = end_poll,
    .wake = wake,
    .end_slice = end_slice,
    .finish = finish,
    .free_process = free_process,
};
