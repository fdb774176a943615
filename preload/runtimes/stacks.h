/* stacks.h: the calling thread's stack, with the frames of the process's runtime among the native ones.
 * Signal-safe; keeps errno. The caller is INSIDE_US. */
#pragma once

#include "common/runtimes/runtime.h"
#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* The module of `session.runtime`. */
extern struct interpreter {
    _Atomic uintptr_t start, size; /* The size is 0 once it has been unloaded. */
    uint64_t frame_offset;
    bool is_plugin;
} interpreter;

static inline bool interpreter_holds(uintptr_t address)
{
    uintptr_t size = interpreter.size;
    return address - interpreter.start < size;
}

/* Call before a function's code is freed, since the next may get its address. */
void stacks_forget_code(uintptr_t code);

/* The same for all code, when no thread runs any. */
void stacks_forget_all(void);

/* Counts those calls. */
extern _Atomic uint64_t stacks_deaths;

/* Takes the latest result of the channel's walker. May send events through the channel. */
const struct unwind_stack *stacks_edit(struct thread *thread, struct channel *channel,
                                       const struct unwind_stack *native);

/* What a hook's native stack says of the runtime's frames. The same stack always says the same. */
enum stack_role { ROLE_UNKNOWN, ROLE_HAS_NONE, ROLE_STEADY, ROLE_STEADY_CALLEE };

/* Of the latest result of stack_of_caller(). */
enum stack_role stacks_role(const struct thread *thread);

/* Stands for the runtime's frames under a native stack with that role, and takes far less than merging them.
 * 0: they have to be merged. */
uint64_t stacks_key(struct thread *thread, enum stack_role role);

ALWAYS_INLINE const struct unwind_stack *stack_of_caller(struct thread *thread, struct unwind_caller caller)
{
    const struct unwind_stack *native =
        unwind_from_caller(thread->hooks.walker, caller.pc, caller.sp, caller.fp);
    return likely(!session.edits_stacks) ? native : stacks_edit(thread, &thread->hooks, native);
}

static inline const struct unwind_stack *stack_of_signal(struct thread *thread, const ucontext_t *context)
{
    const struct unwind_stack *native = unwind_from_signal(thread->samples.walker, context);
    return session.edits_stacks ? stacks_edit(thread, &thread->samples, native) : native;
}

#pragma GCC visibility pop
