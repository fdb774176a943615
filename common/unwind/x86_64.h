/* x86_64.h: arch.h for x86-64. */
#pragma once

#define ARCH_LIBUNWIND "libunwind-x86_64.so.8"

enum {
    ARCH_FP = 6,
    ARCH_SP = 7,
    ARCH_PC = 16,
    ARCH_LINK = -1,          /* A call pushes its return address, so no register holds it. */
    ARCH_CALL_WORDS = 1,     /* What a call pushes. */
    ARCH_SIGNAL_CONTEXT = 0, /* From SP to the ucontext_t, once a handler has returned. */
    ARCH_CODE_BYTES = 9,     /* The most that the tests of code below read. */
};

#define ARCH_CALL_ON_STACK         \
    ".cfi_startproc\n"             \
    "push %rbp\n"                  \
    ".cfi_def_cfa_offset 16\n"     \
    ".cfi_offset %rbp, -16\n"      \
    "mov %rsp, %rbp\n"             \
    ".cfi_def_cfa_register %rbp\n" \
    "mov %rdx, %rsp\n"             \
    "call *%rsi\n"                 \
    "leave\n"                      \
    ".cfi_def_cfa %rsp, 8\n"       \
    "ret\n"                        \
    ".cfi_endproc\n"

static inline const uintptr_t *arch_register(const ucontext_t *context, int number)
{
    static const uint8_t places[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                      REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
    return (const uintptr_t *)&context->uc_mcontext.gregs[places[number]];
}

/* Where the return address is at a function's first instruction. */
static inline const uintptr_t *arch_entry_return_slot(const ucontext_t *context)
{
    return (const uintptr_t *)*arch_register(context, ARCH_SP);
}

static inline uintptr_t arch_strip_signature(uintptr_t pc)
{
    return pc;
}

static inline void arch_pause(void)
{
    __builtin_ia32_pause();
}

/* mov $SYS_rt_sigreturn, %rax; syscall */
static inline bool arch_is_sigreturn(const uint8_t *code)
{
    return memcmp(code, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9) == 0;
}

/* The stack is as at a function's entry: jmp *slot(%rip), with or without bnd; endbr64; push %rbp; ret. */
static inline bool arch_is_frameless(const uint8_t *code)
{
    return memcmp(code + (code[0] == 0xf2), "\xff\x25", 2) == 0 || memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ||
           memcmp(code, "\x55\x48\x89\xe5", 4) == 0 || code[0] == 0xc3;
}
