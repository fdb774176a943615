/* host.c: a monitor's process. It loads the monitor and folds it over what the collector sends. */
#include "collector/monitors/names.h"
#include "collector/shared/system.h"
#include "symbolize/base/array.h"

#include <dlfcn.h>
#include <errno.h>

static struct wire_status *status;
static ARRAY(const char *) timers;

static struct {
    struct wire_record records[WIRE_CHUNK_RECORDS];
    size_t next, bytes;
} input;

static void set_stage(enum stage stage)
{
    atomic_store_explicit(&status->stage, stage, memory_order_release);
}

static bool refill(void)
{
    input.bytes -= input.next * sizeof *input.records;
    memmove(input.records, input.records + input.next, input.bytes);
    input.next = 0;
    set_stage(STAGE_WAITING);
    while (input.bytes < sizeof *input.records) {
        ssize_t size = TEMP_FAILURE_RETRY(
            read(WIRE_EVENTS_FD, (char *)input.records + input.bytes, sizeof input.records - input.bytes));
        if (size <= 0)
            return false;
        input.bytes += size;
    }
    set_stage(STAGE_FILTERING);
    return true;
}

/* NULL at the end. */
static inline const struct wire_record *next_record(void)
{
    return input.next < input.bytes / sizeof *input.records || refill() ? &input.records[input.next++] : NULL;
}

static char *read_bytes(size_t size)
{
    char *bytes = xcalloc(1, size + sizeof(struct wire_record));
    const struct wire_record *record;
    for (size_t done = 0; done < size && (record = next_record()); done += sizeof *record)
        memcpy(bytes + done, record, sizeof *record);
    return bytes;
}

static void define(struct wire_record record)
{
    if (record.kind == WIRE_NODE) {
        host_define_node(&record);
    } else if (record.kind == WIRE_MODULE) {
        host_define_module(&record, read_bytes(record.words[0]));
    } else {
        array_extend(&timers, record.id + 1);
        timers.items[record.id] = read_bytes(record.words[0]);
    }
}

static struct ringprof_stack name_stack(uint32_t node)
{
    enum stage before = atomic_load_explicit(&status->stage, memory_order_relaxed);
    set_stage(STAGE_NAMING);
    struct ringprof_stack stack = host_name_stack(node);
    set_stage(before);
    return stack;
}

static void fold(__typeof__(monitor_filter) *filter, void *accumulator)
{
    static struct ringprof_event event = { .name_stack_ = name_stack };
    uint64_t count = 0;
    array_push(&timers, "");
    for (const struct wire_record *record; (record = next_record());) {
        if (likely(record->kind < WIRE_CONTEXT)) {
            event.kind = record->kind;
            event.stack = record->id;
            event.address = record->words[0];
            event.size = record->words[1];
            event.weight = record->words[2];
            atomic_store_explicit(&status->events, ++count, memory_order_relaxed);
            if (filter(&event, accumulator) == RINGPROF_STOP)
                return;
        } else if (record->kind == WIRE_CONTEXT) {
            event.timer = timers.items[record->id];
            event.process = record->words[0];
            event.thread = record->words[1];
            event.time = record->words[2];
        } else {
            define(*record);
        }
    }
}

static __attribute__((noreturn)) void give_up(enum stage stage, const char *problem)
{
    snprintf(status->problem, sizeof status->problem, "%s", problem);
    set_stage(stage);
    futex_wake(&status->stage);
    _exit(1);
}

static void *need(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        give_up(STAGE_INCOMPLETE, name);
    return function;
}

void host_run(const char *object, struct wire_status *shared)
{
    status = shared;
    void *library = dlopen(object, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        give_up(STAGE_UNLOADABLE, dlerror());
    __typeof__(monitor_filter) *filter = need(library, "monitor_filter");
    __typeof__(monitor_initialize) *initialize = need(library, "monitor_initialize");
    __typeof__(monitor_post_process) *post_process = dlsym(library, "monitor_post_process");
    FILE *result = fdopen(WIRE_RESULT_FD, "w");
    set_stage(STAGE_INITIALIZING);
    futex_wake(&status->stage);

    void *accumulator = initialize();
    fold(filter, accumulator);
    set_stage(STAGE_POST_PROCESSING);
    close(WIRE_EVENTS_FD);
    if (post_process)
        post_process(accumulator, result);
    fflush(NULL);
    set_stage(STAGE_DONE);
    _exit(0);
}
