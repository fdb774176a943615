/* arch.h: what the unwinder must know about the processor and its code. Registers go by their DWARF numbers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

/* Where a call or a jump goes. */
struct branch {
    enum { BRANCH_NONE, BRANCH_DIRECT, BRANCH_THROUGH_SLOT, BRANCH_UNKNOWN } kind;
    uint64_t address; /* Of the target, or of the slot that holds it. */
};

/* What a function's code says about the distance from its SP up to its FP. */
struct frame_size {
    uint32_t least;
    bool is_exact;
};

static inline int32_t code_word(const uint8_t *code)
{
    int32_t word;
    memcpy(&word, code, sizeof word);
    return word;
}

/* Besides the registers, each of these gives:
 *   arch_call_before(end, address)   the call that ends at `end`, which has ARCH_CALL_BYTES before it;
 *   arch_plt_prefix(code)            the size of what comes before the jump in a PLT entry;
 *   arch_jump_at(code, address)      the jump that starts there, with ARCH_JUMP_BYTES readable;
 *   arch_conditional_jump(code, ...) the target of a long one that starts there, with a word readable, or 0;
 *   arch_bytes_to_return(code)       the frame's size, if the code there only drops it and returns, or 0;
 *   arch_exits_thread(code)          whether the word there is how musl's clone() ends a thread;
 *   arch_frame_size(code, ...)       for the function that starts at `code`. */
#if defined(__x86_64__)
#include "common/unwind/x86_64.h"
#elif defined(__aarch64__)
#include "common/unwind/aarch64.h"
#else
#error "ringprof runs on x86-64 and AArch64"
#endif

enum { WORD = sizeof(uintptr_t) };

static inline const uintptr_t *arch_register(const ucontext_t *context, int number)
{
    return (const uintptr_t *)arch_register_slot((uintptr_t)context, number);
}

/* Defined by ARCH_CALL_ON_STACK. */
void arch_call_on_stack(void *argument, void (*function)(void *), void *stack_top);
