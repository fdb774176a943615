/* aarch64.h: arch.h for AArch64. */
#pragma once

#define ARCH_LIBUNWIND "libunwind-aarch64.so.8"

enum {
    ARCH_FP = 29,
    ARCH_SP = 31,
    ARCH_PC = 32,
    ARCH_LINK = 30,
    ARCH_CALL_WORDS = 0,       /* What a call pushes. */
    ARCH_SIGNAL_CONTEXT = 128, /* From SP to the ucontext_t, once a handler has returned. */
    ARCH_CODE_BYTES = 8,       /* The most that arch_is_sigreturn() and arch_is_frameless() read. */
    ARCH_CALL_BYTES = 4,
    ARCH_JUMP_BYTES = 12,
    ARCH_PLT_PREFIX_BYTES = 4,
    ARCH_CODE_STEP = 4,
};

#define ARCH_CALL_ON_STACK        \
    ".cfi_startproc\n"            \
    "stp x29, x30, [sp, #-16]!\n" \
    ".cfi_def_cfa_offset 16\n"    \
    ".cfi_offset x29, -16\n"      \
    ".cfi_offset x30, -8\n"       \
    "mov x29, sp\n"               \
    ".cfi_def_cfa_register x29\n" \
    "mov sp, x2\n"                \
    "blr x1\n"                    \
    "mov sp, x29\n"               \
    "ldp x29, x30, [sp], #16\n"   \
    ".cfi_def_cfa sp, 0\n"        \
    ".cfi_restore x29\n"          \
    ".cfi_restore x30\n"          \
    "ret\n"                       \
    ".cfi_endproc\n"

/* SP and PC follow the 31 general registers. */
static inline uintptr_t arch_register_slot(uintptr_t context, int number)
{
    return context + offsetof(ucontext_t, uc_mcontext.regs) + number * sizeof(uintptr_t);
}

/* Where the return address is at a function's first instruction. */
static inline const uintptr_t *arch_entry_return_slot(const ucontext_t *context)
{
    return (const uintptr_t *)arch_register_slot((uintptr_t)context, ARCH_LINK);
}

/* xpaclri, which does nothing on a processor without pointer authentication. */
static inline uintptr_t arch_strip_signature(uintptr_t pc)
{
    register uintptr_t link __asm__("x30") = pc;
    __asm__("hint 7" : "+r"(link));
    return link;
}

static inline void arch_pause(void)
{
    __asm__ volatile("isb");
}

/* mov x8, #SYS_rt_sigreturn; svc #0 */
static inline bool arch_is_sigreturn(const uint8_t *code)
{
    return memcmp(code, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8) == 0;
}

/* The stack is as at a function's entry. Linkers write no tables for the PLT. */
static inline bool arch_is_frameless(const uint8_t *code)
{
    uint32_t instruction = code_word(code);
    return (instruction & 0x9f00001f) == 0x90000010 || /* adrp x16, page */
           (instruction & 0xffc003ff) == 0xf9400211 || /* ldr x17, [x16, #slot] */
           (instruction & 0xffc003ff) == 0x91000210 || /* add x16, x16, #slot */
           instruction == 0xd61f0220 ||                /* br x17 */
           (instruction & 0xffc07fff) == 0xa9807bfd || /* stp x29, x30, [sp, #-size]! */
           (instruction & 0xffffffbf) == 0xd50323bf || /* autiasp, autibsp */
           (instruction & 0xffffffbf) == 0xd503233f || /* paciasp, pacibsp */
           instruction == 0xd503245f ||                /* bti c */
           instruction == 0xd65f03c0;                  /* ret */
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

static inline size_t arch_plt_prefix(const uint8_t *code)
{
    return (uint32_t)code_word(code) == 0xd503245f ? 4 : 0; /* bti c */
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

/* b.cond */
static inline uint64_t arch_conditional_jump(const uint8_t *code, uint64_t address)
{
    uint32_t word = code_word(code);
    return address % 4 == 0 && (word & 0xff000010) == 0x54000000 ? address + 4 * signed_bits(word >> 5, 19)
                                                                 : 0;
}

/* A function that calls has a frame record here. */
static inline uint32_t arch_bytes_to_return(const uint8_t *code)
{
    (void)code;
    return 0;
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

static inline bool arch_exits_thread(const uint8_t *code)
{
    return (uint32_t)code_word(code) == 0xd2800ba8 && (uint32_t)code_word(code + 4) == 0xd4000001;
}
