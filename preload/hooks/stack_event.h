/* stack_event.h: sends an event that ends with the stack of a hook's caller. */
#pragma once

#include "preload/ring/emit.h"
#include "preload/runtimes/stacks.h"

#include <string.h>

/* `words` come between the head and the frames. The caller is INSIDE_US. */
static inline bool emit_stack_event(struct thread *thread, uint64_t head, const uint64_t *words,
                                    uint32_t count, struct unwind_caller caller)
{
    const struct unwind_stack *stack = stack_of_caller(thread, caller);
    uint64_t stack_bits, *event = emit_reserve_stack(thread, &thread->hooks, 1 + count, stack, &stack_bits);
    if (event) {
        memcpy(event + 1, words, count * sizeof *words);
        emit_commit(&thread->hooks, event, head | stack_bits);
    } else if (process.shared) {
        atomic_fetch_add(&process.shared->lost.samples, 1);
    }
    return event;
}
