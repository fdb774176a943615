#include "collector/outside/interpreter.h"

#include "collector/outside/exports.h"
#include "collector/store/scripts.h"
#include "common/protocol/filter.h"

enum { PAGE = 4096, KEPT_PAGES = 61, WALKS_BETWEEN_NAMES = 1 << 6 };

static struct {
    struct reader reader;
    struct target *target;
    uint32_t reads;
    uintptr_t starts[KEPT_PAGES];
    uint8_t pages[KEPT_PAGES][PAGE];
} memory;

static struct runtime_stack stack;
static struct runtime_view view;

static void move(struct reader *reader, uintptr_t address)
{
    uintptr_t start = address & -(uintptr_t)PAGE, index = start / PAGE % KEPT_PAGES;
    if (start && memory.starts[index] != start) {
        memory.reads++;
        memory.starts[index] = target_read(memory.target, start, memory.pages[index], PAGE) ? start : 0;
    }
    reader_show(reader, start, memory.pages[index], start && memory.starts[index] ? PAGE : 0);
}

static void begin_reading(struct target *target)
{
    memset(&memory, 0, offsetof(__typeof__(memory), pages));
    memory.reader.move = move;
    memory.target = target;
}

static uint64_t identify(struct target *target, const struct runtime_frame *frame)
{
    uint64_t key = frame->code * 0xd6e8feb86659fd93 + frame->position;
    uint32_t known = idmap_get(&target->line_ids, 0, key);
    if (known)
        return target->lines.items[known - 1];
    static struct runtime_place place;
    if (languages[view.runtime->language]->describe(&view, frame, &(struct runtime_bookmark){ 0 }, &place) !=
        RUNTIME_SHOWN)
        return 0;
    uint64_t id = runtime_place_id(&place);
    scripts_define(id, &place, runtime_place_bytes(&place));
    array_push(&target->lines, id);
    *idmap_at(&target->line_ids, 0, key) = target->lines.count;
    return id;
}

static void forget_freed_code(struct target *target)
{
    uint64_t deaths = 0;
    if (reader_word(&memory.reader, target->copy.runtime.deaths, &deaths) && deaths == target->deaths)
        return;
    target->deaths = deaths;
    target->lines.count = 0;
    idmap_free(&target->line_ids);
}

bool interpreter_find(struct target *target)
{
    if (target->has_runtime || target->searched == target->changes || target->refusal)
        return target->has_runtime;
    target->searched = target->changes;
    struct exporter exporter;
    for (uint32_t language = 0; language < LANGUAGE_COUNT && !target->has_runtime; language++) {
        if (!exports_open(&exporter, target, languages[language]))
            continue;
        char what[64];
        begin_reading(target);
        exporter.module.memory = &memory.reader;
        target->has_runtime = languages[language]->open(&target->copy, &exporter.module, what, sizeof what);
        target->copy.runtime.language = language;
        if (!target->has_runtime)
            snprintf(target->process->shared->unread_runtime, sizeof target->process->shared->unread_runtime,
                     "%.39s", what);
        exports_close(&exporter);
    }
    return target->has_runtime;
}

/* glibc tells the kernel of a list that is part of each thread's pthread_t. */
static uintptr_t find_list(pid_t tid)
{
    uintptr_t head = 0;
    if (filter_spares(SYS_get_robust_list))
        syscall(SYS_get_robust_list, tid, &head, &(size_t){ 0 });
    return head;
}

void interpreter_skip(void)
{
    stack.depth = 0;
}

bool interpreter_walk(struct target *target, struct thread *thread, struct interpreted_thread *kept)
{
    const struct runtime *runtime = &target->copy.runtime;
    uintptr_t address = thread->process->shared->runtime;
    stack.depth = 0;
    if (!target->has_runtime &&
        (!address || !target_read(target, address, &target->copy, sizeof target->copy) ||
         runtime->language >= LANGUAGE_COUNT))
        return false;
    uintptr_t list = thread->handle ? 0 : find_list(target->tid);
    if (list)
        thread->handle = list - (find_list(0) - pthread_self());
    begin_reading(target);
    view = (struct runtime_view){ runtime,        &memory.reader, &memory.reader,
                                  thread->handle, kept->state,    .is_main = thread_is_main(thread) };
    languages[runtime->language]->walk(&view, &stack);
    kept->state = view.state;
    return true;
}

uint32_t interpreter_describe(struct target *target, struct thread *thread, struct interpreted_thread *kept)
{
    forget_freed_code(target);
    for (struct runtime_frame *frame = stack.frames; frame < stack.frames + stack.depth; frame++)
        if (frame->code)
            frame->id = identify(target, frame);
    char name[RUNTIME_THREAD_NAME_BYTES];
    if (stack.depth && runtime_name_is_due(++kept->walks, WALKS_BETWEEN_NAMES) &&
        languages[view.runtime->language]->name_thread(&view, &stack, name))
        thread_set_name(thread, name, sizeof name, true);
    return memory.reads + 1;
}

struct pointers {
    const uint64_t *sps;
    uint32_t depth;
};

static uint32_t find_frame(const void *context, uint32_t index, uintptr_t address)
{
    const struct pointers *pointers = context;
    while (index < pointers->depth && pointers->sps[index] > address)
        index++;
    return index;
}

const struct runtime_stack *interpreter_frames(const struct target *target, const uint64_t *pcs,
                                               const uint64_t *sps, uint32_t depth, bool truncated)
{
    struct native_stack native = { pcs, depth, truncated, 0, &(struct pointers){ sps, depth } };
    if (merge_is_foreign(&target->copy.runtime, &stack, &native, find_frame))
        stack.depth = 0;
    merge_place(&target->copy.runtime, &stack, 0, &native, find_frame);
    return &stack;
}
