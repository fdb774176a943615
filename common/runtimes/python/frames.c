/* frames.c: finds a thread's states, and walks their frames.
 *
 * In a call that the thread itself has made, its frames are whole and are loaded with no check. A signal may
 * find a link that has yet to be stored, so then, and from outside, each load goes through the reader. */
#include "common/runtimes/python/python.h"
#include "common/unwind/step.h"

enum { MOST_STATES = 1 << 16 }; /* A list may change while it is read, and seem to have no end. */

/* What says which native frame runs a frame. */
enum style {
    BY_ORDER,  /* To 3.10: there is one for each. */
    BY_CFRAME, /* 3.11: it has a _PyCFrame on the stack, which points to its innermost frame. */
    BY_ENTRY,  /* It has a frame on the stack, which comes before those that it runs. */
};

struct cursor {
    uintptr_t frame;
    uintptr_t cframe;
};

ALWAYS_INLINE uintptr_t load(struct reader *memory, uintptr_t address)
{
    return memory ? python_word(memory, address) : *(const uintptr_t *)address;
}

ALWAYS_INLINE bool has_cframes(const struct python *python)
{
    return python->minor == 11 || python->minor == 12;
}

ALWAYS_INLINE uintptr_t outer_cframe(const struct python *python, struct reader *memory, uintptr_t cframe)
{
    return load(memory, cframe + python->top_in_cframe + WORD);
}

/* `top` is what a thread's state points to. */
ALWAYS_INLINE struct cursor cursor_at(const struct python *python, struct reader *memory, uintptr_t top)
{
    return (struct cursor){ top && has_cframes(python) ? load(memory, top + python->top_in_cframe) : top,
                            top };
}

ALWAYS_INLINE uintptr_t position_of(const struct python *python, struct reader *memory, enum style style,
                                    uintptr_t frame)
{
    uintptr_t word = load(memory, frame + python->position);
    return style == BY_ORDER ? (uint32_t)word : word;
}

ALWAYS_INLINE void step(const struct python *python, struct reader *memory, enum style style,
                        struct cursor *at, struct runtime_frame *frame)
{
    frame->address = at->frame;
    frame->code = load(memory, at->frame + python->code) & ~(uintptr_t)REFERENCE_TAGS;
    frame->position = position_of(python, memory, style, at->frame);
    frame->anchor = style == BY_CFRAME ? at->cframe : 0;
    uintptr_t owner = at->frame + python->owner;
    if (style == BY_ENTRY &&
        (memory ? (uint8_t)python_field(memory, owner) : *(const uint8_t *)owner) >= OWNED_BY_INTERPRETER) {
        frame->code = 0;
        frame->anchor = at->frame;
    }
    at->frame = load(memory, at->frame + python->previous);
    uintptr_t outer = style == BY_CFRAME ? outer_cframe(python, memory, at->cframe) : 0;
    if (outer && at->frame == load(memory, outer + python->top_in_cframe))
        at->cframe = outer;
}

ALWAYS_INLINE uint16_t *index_of(struct runtime_stack *stack, uintptr_t frame)
{
    return &stack->indexes[(uint8_t)(frame >> 4 ^ frame >> 12)];
}

/* Compares the last walk's frames from `old` outwards, and returns the first that differs, or NULL. Each
 * vouches that the next is still there, but no load has to wait for another. */
ALWAYS_INLINE const struct runtime_frame *first_changed(const struct python *python, enum style style,
                                                        const struct runtime_stack *stack,
                                                        const struct runtime_frame *old, uintptr_t cframe)
{
    const uintptr_t previous = python->previous;
    for (;; old--) {
        if (position_of(python, NULL, style, old->address) != old->position ||
            (style == BY_ORDER && load(NULL, old->address + python->code) != old->code) ||
            (style == BY_CFRAME && old->anchor != cframe))
            return old;
        if (old == stack->frames)
            return load(NULL, old->address + previous) ? old : NULL;
        if (load(NULL, old->address + previous) != old[-1].address)
            return old;
        if (style == BY_CFRAME && old[-1].anchor != cframe)
            cframe = outer_cframe(python, NULL, cframe);
    }
}

/* Puts the fresh frames, which are innermost first, after those that are kept. */
ALWAYS_INLINE void conclude(struct runtime_stack *stack, uint32_t kept, uint32_t count)
{
    uintptr_t anchor = kept ? stack->frames[kept - 1].anchor : 0;
    stack->kept = stack->depth = kept;
    stack->is_cut = count == RUNTIME_MAX_DEPTH;
    if (unlikely(stack->is_cut)) {
        while (count > RUNTIME_CUT_DEPTH)
            anchor = stack->fresh[--count].anchor ?: anchor;
        stack->frames[stack->depth++] = (struct runtime_frame){ .anchor = anchor, .id = UNWIND_ELIDED };
    }
    uint32_t depth = stack->depth;
    for (const struct runtime_frame *fresh = stack->fresh + count; fresh-- > stack->fresh; depth++) {
        struct runtime_frame *frame = &stack->frames[depth];
        frame->address = fresh->address;
        frame->code = fresh->code;
        frame->id = 0;
        frame->position = fresh->position;
        frame->anchor = anchor = fresh->anchor ?: anchor;
        *index_of(stack, fresh->address) = depth;
    }
    stack->depth = depth;
}

/* Walks only as far as the last walk's frames still stand. */
ALWAYS_INLINE void rejoin(const struct python *python, enum style style, struct cursor at,
                          struct runtime_stack *stack)
{
    uint32_t count = 0, candidates = stack->is_cut ? 0 : stack->depth;
    for (; at.frame && count < RUNTIME_MAX_DEPTH; count++) {
        uint32_t index = *index_of(stack, at.frame);
        if (index < candidates && stack->frames[index].address == at.frame &&
            likely(index + 1 + count < RUNTIME_MAX_DEPTH)) {
            const struct runtime_frame *changed =
                first_changed(python, style, stack, &stack->frames[index], at.cframe);
            if (!changed) {
                conclude(stack, index + 1, count);
                return;
            }
            candidates = changed - stack->frames;
        }
        step(python, NULL, style, &at, &stack->fresh[count]);
    }
    conclude(stack, 0, count);
}

static enum style style_of(const struct python *python)
{
    return python->minor < 11 ? BY_ORDER : python->minor == 11 ? BY_CFRAME : BY_ENTRY;
}

/* Adds to the `count` fresh frames, and returns how many there are then, or `count` again unless they lead
 * through `goal`. Links that are out of date may lead in a circle. */
static uint32_t follow(const struct python *python, struct reader *memory, struct cursor at, uintptr_t goal,
                       struct runtime_stack *stack, uint32_t count)
{
    uint32_t end = count;
    for (; at.frame && end < RUNTIME_MAX_DEPTH; end++) {
        if (end > count && at.frame == stack->fresh[(count + end - 1) / 2].address)
            return count;
        goal = at.frame == goal ? 0 : goal;
        step(python, memory, style_of(python), &at, &stack->fresh[end]);
    }
    return goal && !at.frame ? count : end;
}

/* A _PyCFrame is in use before it has been filled in. The one before it is whole then. */
static uint32_t walk_carefully(const struct python *python, struct reader *memory, uintptr_t state,
                               struct runtime_stack *stack, uint32_t count)
{
    uintptr_t top = python_word(memory, state + python->top);
    struct cursor outer =
        cursor_at(python, memory, has_cframes(python) ? outer_cframe(python, memory, top) : 0);
    uint32_t end = follow(python, memory, cursor_at(python, memory, top), outer.frame, stack, count);
    return end > count ? end : follow(python, memory, outer, 0, stack, count);
}

/* The thread that ends the interpreter frees the other threads' states, even while they are in native code.
 * Their frames it leaves. */
ALWAYS_INLINE bool is_abandoned(const struct python *python, struct reader *memory, uintptr_t state)
{
    atomic_thread_fence(memory_order_acquire);
    uintptr_t finalizer = load(memory, python->runtime.state.start + python->finalizing);
    return finalizer && finalizer != state;
}

/* A thread has a state in each interpreter that it has entered. The newest comes first, and is innermost. */
static uint32_t walk_all_states(struct runtime_view *view, struct runtime_stack *stack)
{
    const struct python *python = (const struct python *)view->runtime;
    struct reader *lists = view->others;
    uint32_t count = 0, steps = 0;
    for (uintptr_t interpreter = python_word(lists, python->runtime.state.start + python->interpreters);
         interpreter && steps++ < MOST_STATES;
         interpreter = python_word(lists, interpreter + python->next_interpreter))
        for (uintptr_t state = python_word(lists, interpreter + python->threads);
             state && steps++ < MOST_STATES; state = python_word(lists, state + python->next_thread))
            if (python_word(lists, state + python->thread_id) == view->thread &&
                !is_abandoned(python, lists, state)) {
                view->state = state;
                count = walk_carefully(python, view->memory, state, stack, count);
            }
    return count;
}

/* The state that was found last time, if it is still the thread's and in the list. */
static __attribute__((noinline)) uintptr_t recall_state(const struct runtime_view *view,
                                                        uintptr_t interpreter)
{
    const struct python *python = (const struct python *)view->runtime;
    if (!view->state || python_word(view->others, view->state + python->thread_id) != view->thread)
        return 0;
    uintptr_t before = python_word(view->others, view->state);
    uintptr_t link = before ? before + python->next_thread : interpreter + python->threads;
    return python_word(view->others, link) == view->state ? view->state : 0;
}

ALWAYS_INLINE bool may_ask(const struct runtime_view *view)
{
    return view->is_own && (!((const struct python *)view->runtime)->uses_dynamic_tls || view->is_callee);
}

ALWAYS_INLINE uintptr_t ask(const struct runtime_view *view)
{
    return ((uintptr_t(*)(void))((const struct python *)view->runtime)->this_thread)();
}

/* 0 unless there is just one interpreter, so that the newest is the main one. */
ALWAYS_INLINE uintptr_t find_state(struct runtime_view *view, struct reader *outside)
{
    const struct python *python = (const struct python *)view->runtime;
    uintptr_t list = python->runtime.state.start + python->interpreters, newest = load(outside, list);
    if (unlikely(!newest || newest != load(outside, list + WORD)))
        return 0;
    /* The first thread's is part of _PyRuntime. */
    if (range_holds(python->runtime.state, view->state) &&
        load(outside, view->state + python->thread_id) == view->thread)
        return view->state;
    return view->state = may_ask(view) ? ask(view) : recall_state(view, newest);
}

static uint32_t walk_state(const struct runtime_view *view, uintptr_t state, struct runtime_stack *stack)
{
    const struct python *python = (const struct python *)view->runtime;
    return state && !is_abandoned(python, view->memory, state)
               ? walk_carefully(python, view->memory, state, stack, 0)
               : 0;
}

static __attribute__((noinline)) void walk_unsteady(struct runtime_view *view, struct runtime_stack *stack)
{
    uintptr_t state = find_state(view, view->memory);
    uint32_t count = walk_state(view, state, stack);
    if (!count && !view->is_idle) /* A program that embeds Python may have made the thread another. */
        count = walk_all_states(view, stack);
    if (!count && !state && may_ask(view)) /* A sandbox may keep the lists from being read. */
        count = walk_state(view, ask(view), stack);
    conclude(stack, 0, count);
}

void python_walk(struct runtime_view *view, struct runtime_stack *stack)
{
    const struct python *python = (const struct python *)view->runtime;
    uintptr_t state = likely(view->is_steady) ? find_state(view, NULL) : 0;
    if (unlikely(!state || is_abandoned(python, NULL, state))) {
        walk_unsteady(view, stack);
        return;
    }
    uintptr_t top = load(NULL, state + python->top);
    struct cursor at = cursor_at(python, NULL, is_abandoned(python, NULL, state) ? 0 : top);
    if (style_of(python) == BY_ENTRY)
        rejoin(python, BY_ENTRY, at, stack);
    else if (style_of(python) == BY_CFRAME)
        rejoin(python, BY_CFRAME, at, stack);
    else
        rejoin(python, BY_ORDER, at, stack);
}
