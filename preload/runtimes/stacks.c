#include "preload/runtimes/stacks.h"

#include "common/runtimes/merge.h"
#include "preload/ring/emit.h"
#include "preload/runtimes/teams.h"
#include "preload/unwind/memory.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>

_Static_assert(UNWIND_MAX_DEPTH + RUNTIME_MAX_DEPTH <= EVENT_MAX_DEPTH, "a stack must fit in an event");

enum {
    ID_BITS = 14,
    DEATH_BITS = 13,
    KNOWN_PAGES = 32,
    COPY_BYTES = 1024,
    SAMPLES_BETWEEN_NAMES = 1 << 5,
    CALLS_BETWEEN_NAMES = 1 << 14,
};

struct interpreter interpreter;
_Atomic uint64_t stacks_deaths;

/* The lines that the collector has been told of, for all threads, and for the children that they fork. */
static struct lines {
    /* An entry that two threads have written a half of matches no key. */
    struct known_id {
        _Atomic uint64_t key_xor_id, id;
    } ids[1 << ID_BITS][2];
    _Atomic uint32_t deaths[1 << DEATH_BITS]; /* By a hash of the code's address. Part of each key. */
} * _Atomic lines;

/* Asks the kernel about each page, once in a walk. */
struct prober {
    struct reader reader;
    bool has_pages;
    uintptr_t pages[KNOWN_PAGES];
};

/* Has the kernel copy, for memory that may go between a question and a load. */
struct copier {
    struct reader reader;
    uint8_t bytes[COPY_BYTES];
};

struct merger {
    struct unwind_stack result;
    struct runtime_view view;
    uint32_t settled;   /* See merge_place(). */
    uint32_t outermost; /* Of the native frames that are the interpreter's, or else their depth. */
    uint32_t evaluator; /* Likewise, of its evaluators. */
    uint32_t anchored;  /* Not 0: an anchor has shown this one to be an evaluator, for as long as its callers
                           stand. */
    uint64_t walks, deaths, keyed_deaths;
    enum stack_role role;
    struct prober prober;
    struct copier copier;
    struct runtime_bookmark bookmark;
    uint32_t bookmark_deaths;
    char thread_name[RUNTIME_THREAD_NAME_BYTES];
    struct runtime_place place;
    uint64_t frames[EVENT_MAX_DEPTH];
    struct runtime_stack stack;
    struct runtime_stack keyed; /* For stacks_key(). A frame's id stands for all up to it. */
};

static _Atomic uint32_t *deaths_at(struct lines *all, uintptr_t code)
{
    return &all->deaths[code * 0x9e3779b97f4a7c15 >> (64 - DEATH_BITS)];
}

void stacks_forget_code(uintptr_t code)
{
    struct lines *all = lines;
    if (all)
        atomic_fetch_add(deaths_at(all, code), 1);
    atomic_fetch_add(&stacks_deaths, 1);
}

void stacks_forget_all(void)
{
    struct lines *all = lines;
    for (size_t i = 0; all && i < 1 << DEATH_BITS; i++)
        all->deaths[i]++;
    stacks_deaths++;
}

static bool show_state(struct reader *reader, uintptr_t address)
{
    struct range state = session.runtime->state;
    if (range_holds(state, address))
        memory_show(reader, state.start, state.start + state.size);
    return range_holds(state, address);
}

static void copy(struct reader *reader, uintptr_t address)
{
    if (show_state(reader, address))
        return;
    int saved_errno = errno;
    struct iovec to = { ((struct copier *)reader)->bytes, COPY_BYTES };
    struct iovec from = { (void *)(address & -(uintptr_t)COPY_BYTES), COPY_BYTES };
    reader_show(reader, (uintptr_t)from.iov_base, to.iov_base,
                from.iov_base ? syscall(SYS_process_vm_readv, process.pid, &to, 1UL, &from, 1UL, 0UL) : 0);
    errno = saved_errno;
}

static void probe(struct reader *reader, uintptr_t address)
{
    struct prober *prober = (struct prober *)reader;
    if (show_state(reader, address))
        return;
    if (!prober->has_pages)
        memset(prober->pages, 0, sizeof prober->pages);
    prober->has_pages = true;
    uintptr_t page = page_start(address), *known = &prober->pages[page / PAGE % KNOWN_PAGES];
    if (page && (*known == page || memory_is_readable(page, 1)))
        memory_show(reader, *known = page, page + PAGE);
}

static void stay(struct reader *reader, uintptr_t address)
{
    (void)reader, (void)address;
}

static bool tell(struct thread *thread, struct channel *channel, enum event_kind kind, uint64_t first,
                 const void *rest, size_t bytes)
{
    uint32_t words = 2 + (bytes + 7) / 8;
    uint64_t *event = emit_reserve(thread, channel, words);
    if (event) {
        event[1] = first;
        memcpy(event + 2, rest, bytes);
        emit_commit(channel, event, event_head(kind, words, 0));
    }
    return event;
}

/* Works out the frame's id, and tells the collector what that stands for. Returns whether it is to be kept.
 */
static bool describe(struct thread *thread, struct channel *channel, struct runtime_frame *frame)
{
    struct merger *merger = channel->merger;
    struct runtime_view view = merger->view;
    struct reader unchecked = { .move = stay };
    memory_show(&unchecked, PAGE, INTPTR_MAX);
    view.memory = view.is_steady ? &unchecked : view.memory;
    if (merger->bookmark_deaths != *deaths_at(lines, merger->bookmark.code))
        merger->bookmark.code = 0;
    enum runtime_answer answer =
        languages[view.runtime->language]->describe(&view, frame, &merger->bookmark, &merger->place);
    if (merger->bookmark.code == frame->code)
        merger->bookmark_deaths = *deaths_at(lines, frame->code);
    frame->id = answer == RUNTIME_SHOWN ? runtime_place_id(&merger->place) : 0;
    return answer == RUNTIME_NOT_SHOWN ||
           (frame->id && tell(thread, channel, EVENT_PLACE, frame->id, &merger->place,
                              runtime_place_bytes(&merger->place)));
}

static __attribute__((noinline)) void identify_slowly(struct thread *thread, struct channel *channel,
                                                      struct runtime_frame *frame, struct known_id *pair,
                                                      uint64_t key)
{
    frame->id = pair[1].id;
    if ((pair[1].key_xor_id ^ frame->id) == key)
        return;
    if (!describe(thread, channel, frame)) {
        channel->merger->deaths--; /* So that the next walk keeps nothing. */
        channel->merger->role = ROLE_UNKNOWN;
        return;
    }
    uint64_t ids[] = { frame->id, pair[0].id }, checks[] = { key ^ frame->id, pair[0].key_xor_id };
    for (int way = 0; way < 2; way++) {
        atomic_store_explicit(&pair[way].id, ids[way], memory_order_relaxed);
        atomic_store_explicit(&pair[way].key_xor_id, checks[way], memory_order_release);
    }
}

ALWAYS_INLINE uint64_t line_key(struct lines *all, const struct runtime_frame *frame)
{
    return frame->code * 0xd6e8feb86659fd93 + frame->position * 0xff51afd7ed558ccd +
           *deaths_at(all, frame->code) * 0xc4ceb9fe1a85ec53;
}

ALWAYS_INLINE void identify(struct thread *thread, struct channel *channel, struct runtime_frame *frame)
{
    struct lines *all = lines;
    uint64_t key = line_key(all, frame);
    struct known_id *pair = all->ids[key >> (64 - ID_BITS)];
    frame->id = pair->id;
    if (unlikely((pair->key_xor_id ^ frame->id) != key))
        identify_slowly(thread, channel, frame, pair, key);
}

static __attribute__((noinline)) void name_thread(struct thread *thread, struct channel *channel)
{
    struct merger *merger = channel->merger;
    char name[RUNTIME_THREAD_NAME_BYTES] = "";
    if (languages[merger->view.runtime->language]->name_thread(&merger->view, &merger->stack, name) &&
        memcmp(name, merger->thread_name, sizeof name) != 0 &&
        tell(thread, channel, EVENT_THREAD_NAME, 0, name, sizeof name))
        memcpy(merger->thread_name, name, sizeof name);
}

/* No native frame is kept for a new thread or a new process, or after a jump out of a walk. */
static __attribute__((noinline)) bool begin(struct thread *thread, struct channel *channel)
{
    int saved_errno = errno;
    struct merger *merger = channel->merger;
    if (!merger && pages_once((void *_Atomic *)&lines, sizeof *lines))
        merger = channel->merger = pages_map(sizeof *merger);
    errno = saved_errno;
    if (!merger)
        return false;
    merger->result = (struct unwind_stack){ .frames = merger->frames };
    merger->stack.depth = merger->keyed.depth = merger->outermost = merger->evaluator = 0;
    merger->prober.reader.move = probe;
    merger->copier.reader.move = copy;
    if (!channel->known || !merger->view.runtime) {
        merger->view = (struct runtime_view){ session.runtime,
                                              NULL,
                                              &merger->copier.reader,
                                              pthread_self(),
                                              .is_main = thread->tid == process.pid,
                                              .is_own = true };
        merger->walks = 0;
        *merger->thread_name = '\0';
    }
    return true;
}

ALWAYS_INLINE struct native_stack as_native(const struct channel *channel, const struct unwind_stack *native)
{
    return (struct native_stack){ native->frames, native->depth, native->truncated, interpreter.frame_offset,
                                  channel->walker };
}

ALWAYS_INLINE void walk_frames(struct merger *merger, struct runtime_stack *stack)
{
    merger->prober.reader.count = merger->copier.reader.count = merger->prober.has_pages = 0;
    languages[merger->view.runtime->language]->walk(&merger->view, stack);
}

/* Only a native frame of the interpreter's proves that it is there, and only an evaluator that the thread's
 * state is alive and in no other thread's hands. */
ALWAYS_INLINE void walk(struct channel *channel, const struct unwind_stack *unwound, uint32_t kept)
{
    struct merger *merger = channel->merger;
    struct runtime_view *view = &merger->view;
    const struct native_stack native = as_native(channel, unwound);
    uint32_t index = MIN(merger->outermost, kept);
    while (index < native.depth && !interpreter_holds(native.frames[index] - native.offset))
        index++;
    merger->outermost = index;
    bool is_inside = index < native.depth;
    merger->evaluator =
        merge_next_evaluator(view->runtime, &native, MAX(index, MIN(merger->evaluator, kept)));
    merger->anchored = merger->anchored <= kept && merger->anchored < native.depth ? merger->anchored : 0;
    bool is_running = merger->evaluator < native.depth || merger->anchored;
    uint64_t deaths = stacks_deaths;
    if (unlikely(merger->deaths != deaths))
        merger->stack.depth = 0;
    merger->deaths = deaths;
    view->is_idle = !is_running && !native.truncated;
    /* Where calls nest, anchors also find an evaluator whose cold part is not known. */
    if ((!is_inside && (!native.truncated || interpreter.is_plugin)) ||
        (view->is_idle && !view->runtime->nests_calls)) {
        merger->stack.depth = merger->stack.kept = 0;
        merger->role = ROLE_HAS_NONE;
        return;
    }
    view->memory = is_running ? &merger->prober.reader : view->others;
    view->is_steady = is_running && !unwind_is_interrupted(channel->walker);
    view->is_callee = view->is_steady && interpreter_holds(native.frames[native.depth - 1] - native.offset);
    merger->role = view->is_callee ? ROLE_STEADY_CALLEE : view->is_steady ? ROLE_STEADY : ROLE_UNKNOWN;
    walk_frames(merger, &merger->stack);
    if (likely(!view->is_idle) || !merger->stack.depth)
        return;
    if (merge_is_foreign(view->runtime, &merger->stack, &native, unwind_find_frame))
        merger->stack.depth = merger->stack.kept = 0;
    else
        merger->anchored =
            unwind_find_frame(native.context, 0, merger->stack.frames[merger->stack.depth - 1].anchor);
}

/* Returns how many of the runtime's frames keep their ids and their places. */
ALWAYS_INLINE uint32_t count_standing(const struct merger *merger, const struct native_stack *native,
                                      uint32_t native_kept)
{
    const struct runtime_frame *frames = merger->stack.frames;
    uint32_t count = MIN(merger->stack.kept, merger->settled);
    while (count && frames[count - 1].before > native_kept)
        count--;
    if (count && frames[count - 1].before == native_kept &&
        !merge_stands(merger->view.runtime, &frames[count - 1], native, unwind_find_frame))
        while (count && frames[count - 1].before == native_kept)
            count--;
    return count;
}

struct output {
    uint64_t *frames;
    uint32_t depth, kept;
    uint32_t comparable; /* So many of the old frames may be the same as the new. */
};

ALWAYS_INLINE void put(struct output *out, uint64_t frame)
{
    out->kept += out->depth < out->comparable && out->kept == out->depth && out->frames[out->depth] == frame;
    out->frames[out->depth++] = frame;
    __asm__(""); /* A few words: keeps the compiler from calling memcpy. */
}

/* Writes the result from the runtime's frame `first` and the native frame `at` on. */
ALWAYS_INLINE void interleave(struct merger *merger, const struct unwind_stack *native, uint32_t first,
                              uint32_t at, uint32_t comparable)
{
    const struct runtime_frame *frame = merger->stack.frames + first,
                               *end = merger->stack.frames + merger->stack.depth;
    const uint64_t *natives = native->frames;
    uint32_t same = at + (first ? frame[-1].shown : 0);
    struct output out = { merger->frames, same, same, comparable };
    for (; frame < end; frame++) {
        for (uint32_t before = frame->before; at < before;)
            put(&out, natives[at++]);
        if (frame->id)
            put(&out, frame->id);
    }
    for (uint32_t depth = native->depth; at < depth;)
        put(&out, natives[at++]);
    merger->result.depth = out.depth;
    merger->result.kept = out.kept;
    merger->result.truncated = native->truncated;
}

static __attribute__((noinline)) void merge_changes(struct thread *thread, struct channel *channel,
                                                    const struct unwind_stack *native, uint32_t native_kept,
                                                    uint32_t old_depth)
{
    struct merger *merger = channel->merger;
    struct runtime_stack *stack = &merger->stack;
    struct runtime_frame *frames = stack->frames, *end = frames + stack->depth;
    uint32_t shown = stack->kept ? frames[stack->kept - 1].shown : 0;
    for (struct runtime_frame *frame = frames + stack->kept; frame < end; frame++) {
        if (frame->code)
            identify(thread, channel, frame);
        frame->shown = shown += frame->id != 0;
    }
    struct native_stack natives = as_native(channel, native);
    uint32_t standing = count_standing(merger, &natives, native_kept);
    uint32_t at = standing < old_depth ? MIN(native_kept, frames[standing].before) : native_kept;
    merger->settled = merge_place(merger->view.runtime, stack, standing, &natives, unwind_find_frame);
    at = standing < stack->depth ? MIN(at, frames[standing].before) : at;
    if (standing && merger->settled)
        interleave(merger, native, standing, at, 0);
    else /* The walk has not compared them. */
        interleave(merger, native, 0, 0, merger->result.depth);
}

static const struct unwind_stack *merge(struct thread *thread, struct channel *channel,
                                        const struct unwind_stack *native)
{
    uint32_t native_kept = channel->merger ? native->kept : 0;
    if (unlikely(!native_kept) && !begin(thread, channel))
        return native;
    struct merger *merger = channel->merger;
    const struct runtime_stack *stack = &merger->stack;
    uint32_t depth = stack->depth;
    walk(channel, native, native_kept);
    if (stack->depth == depth && stack->kept == depth && merger->settled == depth &&
        (!depth || stack->frames[depth - 1].before < native_kept))
        interleave(merger, native, depth, native_kept, 0);
    else
        merge_changes(thread, channel, native, native_kept, depth);

    uint64_t period = channel == &thread->hooks ? CALLS_BETWEEN_NAMES : SAMPLES_BETWEEN_NAMES;
    if (stack->depth && unlikely(runtime_name_is_due(++merger->walks, period)))
        name_thread(thread, channel);
    return &merger->result;
}

const struct unwind_stack *stacks_edit(struct thread *thread, struct channel *channel,
                                       const struct unwind_stack *native)
{
    const struct unwind_stack *own = session.runtime ? merge(thread, channel, native) : native;
    return thread->teamwork ? teams_continue(thread, channel, own) : own;
}

enum stack_role stacks_role(const struct thread *thread)
{
    return thread->hooks.merger ? thread->hooks.merger->role : ROLE_UNKNOWN;
}

uint64_t stacks_key(struct thread *thread, enum stack_role role)
{
    struct merger *merger = thread->hooks.merger;
    if (role < ROLE_STEADY)
        return role == ROLE_HAS_NONE;
    if (unlikely(runtime_name_is_due(merger->walks + 1, CALLS_BETWEEN_NAMES)))
        return 0;
    merger->walks++;
    struct runtime_stack *stack = &merger->keyed;
    uint64_t deaths = stacks_deaths;
    if (unlikely(merger->keyed_deaths != deaths))
        stack->depth = 0;
    merger->keyed_deaths = deaths;
    merger->view.memory = &merger->prober.reader;
    merger->view.is_idle = false;
    merger->view.is_steady = true;
    merger->view.is_callee = role == ROLE_STEADY_CALLEE;
    walk_frames(merger, stack);

    struct lines *all = lines;
    uint64_t key = stack->kept ? stack->frames[stack->kept - 1].id : 1;
    for (struct runtime_frame *frame = stack->frames + stack->kept; frame < stack->frames + stack->depth;
         frame++)
        frame->id = key = ((key ^ key >> 29) + frame->anchor) * 0x9e3779b97f4a7c15 +
                          (frame->code ? line_key(all, frame) : 0);
    return stack->is_cut ? 0 : key;
}
