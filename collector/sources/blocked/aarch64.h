/* aarch64.h: arch.h for AArch64. */
#pragma once

enum {
    ARCH_FP = 29,
    ARCH_SP = 31,
    ARCH_CALL_PUSHES = false, /* A frame record may be anywhere in its frame. */
    ARCH_CALL_BYTES = 4,
    ARCH_JUMP_BYTES = 12,
    ARCH_CODE_STEP = 4,
};

/* Without its pointer authentication code. */
static inline uint64_t arch_code_address(uint64_t word)
{
    return word & ((UINT64_C(1) << 48) - 1);
}

static inline int64_t signed_bits(uint32_t value, int bits)
{
    return (int32_t)(value << (32 - bits)) >> (32 - bits);
}

static inline struct branch arch_call_before(const uint8_t *end, uint64_t address)
{
    uint32_t word = code_word(end - 4);
    if (word >> 26 == 0x25) /* bl */
        return (struct branch){ BRANCH_DIRECT, address - 4 + 4 * signed_bits(word, 26) };
    return (struct branch){ (word & 0xfefff000) == 0xd63f0000 ? BRANCH_UNKNOWN : BRANCH_NONE, 0 }; /* blr */
}

static inline struct branch arch_jump_at(const uint8_t *code, uint64_t address)
{
    uint32_t word = code_word(code), load = code_word(code + 4);
    if (word >> 26 == 0x05) /* b */
        return (struct branch){ BRANCH_DIRECT, address + 4 * signed_bits(word, 26) };
    /* The PLT's adrp x16, page; ldr x17, [x16, offset] */
    if ((word & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return (struct branch){ BRANCH_NONE, 0 };
    int64_t pages = signed_bits((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
    return (struct branch){ BRANCH_THROUGH_SLOT, (address & ~UINT64_C(0xfff)) + pages * 4096 +
                                                     (uint64_t)(load >> 10 & 0xfff) * 8 };
}

/* add x29, sp, #n says where the record is, unless the frame grows afterwards. */
static inline struct frame_size arch_frame_size(const uint8_t *code, size_t size, uint32_t saved)
{
    (void)saved;
    for (size_t at = 0; at + 4 <= size; at += 4)
        if (((uint32_t)code_word(code + at) & 0xffc003ff) == 0x910003fd)
            return (struct frame_size){ (uint32_t)code_word(code + at) >> 10 & 0xfff, false };
    return (struct frame_size){ 0, false };
}
