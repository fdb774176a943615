/* arch.h: what the walk of another process's stack needs to know about machine code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/* Each of these gives DWARF's numbers for the two registers, and:
 *   arch_call_before(end, address)   the call that ends at `end`, which has ARCH_CALL_BYTES before it;
 *   arch_jump_at(code, address)      the jump that starts there, with ARCH_JUMP_BYTES readable;
 *   arch_frame_size(code, size)      for the function that starts at `code`. */
#ifdef __aarch64__
#include "collector/sources/blocked/aarch64.h"
#else
#include "collector/sources/blocked/x86_64.h"
#endif
