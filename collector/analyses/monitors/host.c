/* host.c: a monitor's process. It loads the monitor and folds it over what the collector sends. */
#include "collector/analyses/monitors/names.h"
#include "common/base/array.h"
#include "common/base/system.h"

#include <dlfcn.h>

static struct wire *wire;
static ARRAY(const char *) timers;

static uint32_t position, limit; /* In the ring. */

static void set_stage(enum host_stage stage)
{
    atomic_store_explicit(&wire->stage, stage, memory_order_release);
}

static bool refill(void)
{
    wire->tail = position;
    if (wire->collector_waits)
        futex_wake(&wire->tail);
    for (bool is_ended = false; (limit = wire->head) == position; is_ended = wire->is_ended) {
        if (is_ended)
            return false;
        set_stage(STAGE_WAITING);
        if (!wire->is_ended)
            futex_wait(&wire->head, position, SECOND);
    }
    limit = limit - position < WIRE_RING_RECORDS / 4 ? limit : position + WIRE_RING_RECORDS / 4;
    set_stage(STAGE_FILTERING);
    return true;
}

/* NULL at the end. Valid until the next call. */
static inline const struct wire_record *next_record(void)
{
    return position != limit || refill() ? &wire->ring[position++ % WIRE_RING_RECORDS] : NULL;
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
    } else if (record.kind == WIRE_LINE) {
        host_define_line(&record, read_bytes(record.words[0]));
    } else {
        array_extend(&timers, record.id + 1);
        timers.items[record.id] = read_bytes(record.words[0]);
    }
}

static struct ringprof_stack name_stack(uint32_t node)
{
    enum host_stage before = atomic_load_explicit(&wire->stage, memory_order_relaxed);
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
            atomic_store_explicit(&wire->events, ++count, memory_order_relaxed);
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

static __attribute__((noreturn)) void give_up(enum host_stage stage, const char *problem)
{
    snprintf(wire->problem, sizeof wire->problem, "%s", problem);
    set_stage(stage);
    futex_wake(&wire->stage);
    _exit(1);
}

static void *need(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        give_up(STAGE_INCOMPLETE, name);
    return function;
}

void host_run(const char *object, struct wire *shared)
{
    wire = shared;
    void *library = dlopen(object, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        give_up(STAGE_UNLOADABLE, dlerror());
    __typeof__(monitor_filter) *filter = need(library, "monitor_filter");
    __typeof__(monitor_initialize) *initialize = need(library, "monitor_initialize");
    __typeof__(monitor_post_process) *post_process = dlsym(library, "monitor_post_process");
    FILE *result = fdopen(WIRE_RESULT_FD, "w");
    set_stage(STAGE_INITIALIZING);
    futex_wake(&wire->stage);

    void *accumulator = initialize();
    fold(filter, accumulator);
    set_stage(STAGE_POST_PROCESSING);
    if (post_process)
        post_process(accumulator, result);
    fflush(NULL);
    set_stage(STAGE_DONE);
    _exit(0);
}
