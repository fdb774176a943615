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
    ARCH_CODE_BYTES = 8,       /* The most that the tests of code below read. */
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
static inline const uintptr_t *arch_register(const ucontext_t *context, int number)
{
    return (const uintptr_t *)((const char *)&context->uc_mcontext + offsetof(mcontext_t, regs)) + number;
}

/* Where the return address is at a function's first instruction. */
static inline const uintptr_t *arch_entry_return_slot(const ucontext_t *context)
{
    return arch_register(context, ARCH_LINK);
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
    uint32_t instruction;
    memcpy(&instruction, code, sizeof instruction);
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
