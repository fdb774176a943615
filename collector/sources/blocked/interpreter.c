#include "collector/sources/blocked/interpreter.h"

#include "collector/store/scripts.h"

enum { PAGE = 4096, KEPT_PAGES = 16, WALKS_BETWEEN_NAMES = 1 << 6 };

static struct {
    struct reader reader;
    const struct target *target;
    uint32_t reads;
    uintptr_t starts[KEPT_PAGES];
    uint8_t pages[KEPT_PAGES][PAGE];
} memory;

static struct runtime_stack stack;

static void move(struct reader *reader, uintptr_t address)
{
    uintptr_t start = address & -(uintptr_t)PAGE, index = start / PAGE % KEPT_PAGES;
    if (start && memory.starts[index] != start) {
        memory.reads++;
        memory.starts[index] = target_read(memory.target, start, memory.pages[index], PAGE) ? start : 0;
    }
    reader_show(reader, start, memory.pages[index], start && memory.starts[index] ? PAGE : 0);
}

static uint64_t identify(struct target *target, const struct runtime_view *view,
                         const struct runtime_frame *frame)
{
    uint64_t key = frame->code * 0xd6e8feb86659fd93 + frame->position;
    uint32_t known = idmap_get(&target->line_ids, 0, key);
    if (known)
        return target->lines.items[known - 1];
    static struct runtime_place place;
    if (languages[view->runtime->language]->describe(view, frame, &(struct runtime_bookmark){ 0 }, &place) !=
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

uint32_t interpreter_walk(struct target *target, struct thread *thread, struct interpreted_thread *kept)
{
    const struct runtime *runtime = &target->copy.runtime;
    uintptr_t address = thread->process->shared->runtime;
    stack.depth = 0;
    if (!address || !target_read(target, address, &target->copy, sizeof target->copy) ||
        runtime->language >= LANGUAGE_COUNT)
        return 0;
    memset(&memory, 0, offsetof(__typeof__(memory), pages));
    memory.reader.move = move;
    memory.target = target;
    forget_freed_code(target);

    const struct language *language = languages[runtime->language];
    struct runtime_view view = { runtime,        &memory.reader, &memory.reader,
                                 thread->handle, kept->state,    .is_main = thread_is_main(thread) };
    language->walk(&view, &stack);
    kept->state = view.state;
    for (struct runtime_frame *frame = stack.frames; frame < stack.frames + stack.depth; frame++)
        if (frame->code)
            frame->id = identify(target, &view, frame);
    char name[RUNTIME_THREAD_NAME_BYTES];
    if (stack.depth && runtime_name_is_due(++kept->walks, WALKS_BETWEEN_NAMES) &&
        language->name_thread(&view, &stack, name))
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
