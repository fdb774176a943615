/* merge.h: finds where a runtime's frames belong among the native ones: just before the frame that runs them.
 * That one changes with every instruction, and so disturbs no frame outside it. */
#pragma once

#include "common/runtimes/runtime.h"
#include "common/unwind/step.h"

struct native_stack {
    const uint64_t *frames; /* Outermost first. */
    uint32_t depth;
    bool truncated;
    uint64_t offset; /* What the interpreter's frames have had added to their addresses. */
    const void *context;
};

/* The first frame, from `index` on, whose SP is at or below the address, or else the depth. */
typedef uint32_t native_finder(const void *context, uint32_t index, uintptr_t address);

ALWAYS_INLINE bool merge_is_evaluator(const struct runtime *runtime, const struct native_stack *native,
                                      uint32_t index)
{
    uintptr_t address = native->frames[index] - native->offset;
    return range_holds(runtime->evaluators[0], address) || range_holds(runtime->evaluators[1], address);
}

/* Whether the native frame that one was placed before would still run it. */
ALWAYS_INLINE bool merge_stands(const struct runtime *runtime, const struct runtime_frame *frame,
                                const struct native_stack *native, native_finder *find)
{
    return frame->before < native->depth &&
           (frame->anchor ? find(native->context, frame->before, frame->anchor) == frame->before
                          : merge_is_evaluator(runtime, native, frame->before));
}

/* Where the outer end of either stack is missing, evaluators are counted from the inner end. */
ALWAYS_INLINE void merge_backwards(const struct runtime *runtime, struct runtime_stack *stack, uint32_t first,
                                   const struct native_stack *native, native_finder *find)
{
    uint32_t least = first ? stack->frames[first - 1].before : 0, at = native->depth;
    bool has_evaluator = false;
    for (struct runtime_frame *frame = stack->frames + stack->depth; frame-- > stack->frames + first;) {
        if (frame->id && frame->anchor) {
            at = find(native->context, least, frame->anchor);
        } else if (frame->id && !has_evaluator) {
            while (at > least && native->frames[at - 1] != UNWIND_ELIDED &&
                   !merge_is_evaluator(runtime, native, --at))
                continue;
            has_evaluator = runtime->nests_calls;
        }
        frame->before = at;
    }
}

/* The first from `index` on, or else the depth or more. */
ALWAYS_INLINE uint32_t merge_next_evaluator(const struct runtime *runtime, const struct native_stack *native,
                                            uint32_t index)
{
    while (index < native->depth && !merge_is_evaluator(runtime, native, index))
        index++;
    return index;
}

/* Whether the frames are run by another thread, to which this one has handed its state. */
ALWAYS_INLINE bool merge_is_foreign(const struct runtime *runtime, const struct runtime_stack *stack,
                                    const struct native_stack *native, native_finder *find)
{
    if (!stack->depth || native->truncated)
        return false;
    uintptr_t anchor = stack->frames[stack->depth - 1].anchor;
    uint32_t at = anchor ? find(native->context, 0, anchor) : merge_next_evaluator(runtime, native, 0);
    return !at || at == native->depth;
}

/* Sets `before` in the frames from `first` on, which have their ids. Returns how many outermost frames have
 * places that no frame inside them bears on. The others' may all have changed. */
ALWAYS_INLINE uint32_t merge_place(const struct runtime *runtime, struct runtime_stack *stack, uint32_t first,
                                   const struct native_stack *native, native_finder *find)
{
    const struct runtime_frame *last = first ? &stack->frames[first - 1] : NULL;
    uint32_t at = last ? last->before : 0;
    uintptr_t anchor = last && last->id ? last->anchor : 0;
    for (uint32_t index = first; index < stack->depth; index++) {
        struct runtime_frame *frame = &stack->frames[index];
        if (frame->id && frame->anchor) {
            at = frame->anchor == anchor ? at : find(native->context, at, frame->anchor);
            anchor = frame->anchor;
        } else if (frame->id) {
            at += index && at < native->depth;
            while (at < native->depth && native->frames[at] != UNWIND_ELIDED &&
                   !merge_is_evaluator(runtime, native, at))
                at++;
            if (unlikely(native->truncated || stack->is_cut || at == native->depth ||
                         native->frames[at] == UNWIND_ELIDED)) {
                merge_backwards(runtime, stack, index, native, find);
                return index;
            }
        }
        frame->before = at;
    }
    if (runtime->nests_calls || !stack->depth)
        return stack->depth;
    uint32_t spare = merge_next_evaluator(runtime, native, at + 1);
    if (likely(spare >= native->depth))
        return stack->depth;
    /* It is about to start its frame, and so is innermost, or else the frames are a greenlet's, whose native
     * stack begins with its parent's. */
    stack->has_coroutines |= spare + 1 < native->depth;
    if (stack->has_coroutines)
        merge_backwards(runtime, stack, 0, native, find);
    return 0;
}
