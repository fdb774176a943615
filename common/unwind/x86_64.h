/* x86_64.h: arch.h for x86-64. It matches bytes and decodes nothing, so a walk checks what it says of code.
 */
#pragma once

#define ARCH_LIBUNWIND "libunwind-x86_64.so.8"

enum {
    ARCH_FP = 6,
    ARCH_SP = 7,
    ARCH_PC = 16,
    ARCH_LINK = -1,          /* A call pushes its return address, so no register holds it. */
    ARCH_CALL_WORDS = 1,     /* What a call pushes. */
    ARCH_SIGNAL_CONTEXT = 0, /* From SP to the ucontext_t, once a handler has returned. */
    ARCH_CODE_BYTES = 9,     /* The most that arch_is_sigreturn() and arch_is_frameless() read. */
    ARCH_CALL_BYTES = 8,
    ARCH_JUMP_BYTES = 12,
    ARCH_PLT_PREFIX_BYTES = 5,
    ARCH_CODE_STEP = 1,
    ARCH_PROLOGUE_BYTES = 96,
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

static inline uintptr_t arch_register_slot(uintptr_t context, int number)
{
    static const uint8_t places[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                      REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
    return context + offsetof(ucontext_t, uc_mcontext.gregs) + places[number] * sizeof(greg_t);
}

/* Where the return address is at a function's first instruction. */
static inline const uintptr_t *arch_entry_return_slot(const ucontext_t *context)
{
    return (const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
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

/* The length of `call *operand` without its prefix, or 0 for another instruction. */
static inline int indirect_call_bytes(const uint8_t *code)
{
    int mode = code[1] >> 6, base = code[1] & 7;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    return mode == 3 ? 2 : 2 + (base == 4) + (mode == 1 ? 1 : mode == 2 ? 4 : 0);
}

static inline struct branch arch_call_before(const uint8_t *end, uint64_t address)
{
    if (end[-5] == 0xe8)
        return (struct branch){ BRANCH_DIRECT, address + code_word(end - 4) };
    if (memcmp(end - 6, "\xff\x15", 2) == 0)
        return (struct branch){ BRANCH_THROUGH_SLOT, address + code_word(end - 4) };
    for (int bytes = 2; bytes < ARCH_CALL_BYTES; bytes++)
        if (indirect_call_bytes(end - bytes) == bytes || (bytes == 7 && memcmp(end - 7, "\xff\x14", 2) == 0))
            return (struct branch){ BRANCH_UNKNOWN, 0 };
    return (struct branch){ BRANCH_NONE, 0 };
}

/* endbr64 and bnd */
static inline size_t arch_plt_prefix(const uint8_t *code)
{
    size_t size = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    return size + (code[size] == 0xf2);
}

static inline struct branch arch_jump_at(const uint8_t *code, uint64_t address)
{
    if (code[0] == 0xeb)
        return (struct branch){ BRANCH_DIRECT, address + 2 + (int8_t)code[1] };
    if (code[0] == 0xe9)
        return (struct branch){ BRANCH_DIRECT, address + 5 + code_word(code + 1) };
    if (memcmp(code, "\xff\x25", 2) == 0)
        return (struct branch){ BRANCH_THROUGH_SLOT, address + 6 + code_word(code + 2) };
    return (struct branch){ BRANCH_NONE, 0 };
}

static inline uint64_t arch_conditional_jump(const uint8_t *code, uint64_t address)
{
    return code[0] == 0x0f && code[1] >> 4 == 8 ? address + 6 + code_word(code + 2) : 0;
}

/* add $n,%rsp; ret */
static inline uint32_t arch_bytes_to_return(const uint8_t *code)
{
    return memcmp(code, "\x48\x83\xc4", 3) == 0 && code[3] < 0x80 && code[4] == 0xc3 ? code[3] : 0;
}

/* sub %reg,%rsp; mov %reg,%rsp from another than %rbp; and $n,%rsp; mov $0,%spl. That is alloca(), or an
 * aligned frame. */
static inline bool moves_sp_freely(const uint8_t *code)
{
    bool onto_sp = (code[0] & 0xfb) == 0x48 && (code[2] & 0xc7) == 0xc4;
    return (onto_sp && (code[1] == 0x29 || (code[1] == 0x89 && code[2] != 0xec))) ||
           (code[0] == 0x48 && (code[1] & 0xfd) == 0x81 && code[2] == 0xe4) ||
           memcmp(code, "\x40\xb4\x00", 3) == 0;
}

/* `saved` is how far below FP the unwind table has the last register that was pushed. */
static inline struct frame_size arch_frame_size(const uint8_t *code, size_t size, uint32_t saved)
{
    struct frame_size frame = { saved, true };
    const uint8_t *end = code + size, *start = memmem(code, size, "\x48\x89\xe5", 3); /* mov %rsp,%rbp */
    bool has_locals = false;
    for (const uint8_t *at = start; at && at + 7 <= end; at++) {
        frame.is_exact &= !moves_sp_freely(at);
        if (has_locals || !frame.is_exact || at - start > ARCH_PROLOGUE_BYTES)
            continue;
        int32_t bytes = memcmp(at, "\x48\x83\xec", 3) == 0       ? (int8_t)at[3]
                        : memcmp(at, "\x48\x81\xec", 3) == 0     ? code_word(at + 3)
                        : memcmp(at, "\x48\x83\xc4\x80", 4) == 0 ? 128
                                                                 : 0;
        frame.is_exact = bytes != 4096; /* A page at a time, perhaps in a loop. */
        has_locals = bytes > 0;
        frame.least += has_locals && frame.is_exact ? bytes : 0;
    }
    frame.is_exact &= start != NULL;
    return frame;
}

static inline bool arch_exits_thread(const uint8_t *code)
{
    return memcmp(code, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", 8) == 0;
}
