/* exit_scan.h: holds a process still at its exit, while the collector looks for pointers to its blocks. */
#pragma once

#include "common/format/format.h"

/* The copy of the environment that a bare preload gives the program, which may put its own blocks there. */
extern struct bytes exit_scan_environment;

/* As the program starts. */
void exit_scan_prepare(void);

/* Defines an exported function that notes its caller's registers and jumps to `target`, which is not static.
 * Below the caller's frame, the stack is full of old addresses that would hide leaks. */
#ifdef __x86_64__
enum { EXIT_REGISTERS = 6, EXIT_FRAME_BYTES = 64 };
#define EXIT_ENTRY_CODE(target)                                                                           \
    "endbr64; sub $56, %rsp; .cfi_adjust_cfa_offset 56; mov %rbx, (%rsp); mov %rbp, 8(%rsp);"             \
    "mov %r12, 16(%rsp); mov %r13, 24(%rsp); mov %r14, 32(%rsp); mov %r15, 40(%rsp); mov %rdi, 48(%rsp);" \
    "mov %rsp, %rdi; call exit_scan_note_caller; mov 48(%rsp), %rdi; add $56, %rsp;"                      \
    ".cfi_adjust_cfa_offset -56; jmp " #target
#else
enum { EXIT_REGISTERS = 11, EXIT_FRAME_BYTES = 112 };
#define EXIT_ENTRY_CODE(target)                                                                           \
    "hint 34; stp x19, x20, [sp, -112]!; .cfi_adjust_cfa_offset 112; stp x21, x22, [sp, 16];"             \
    "stp x23, x24, [sp, 32]; stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80];"     \
    ".cfi_rel_offset x30, 88; str x0, [sp, 96]; mov x0, sp; bl exit_scan_note_caller; ldp x30, x0, [sp, " \
    "88];"                                                                                                \
    "add sp, sp, 112; .cfi_adjust_cfa_offset -112; .cfi_restore x30; b " #target
#endif
#define EXIT_ENTRY(name, target)                                                                      \
    __asm__(".pushsection .text; .p2align 4; .globl " #name "; .type " #name ", %function\n" #name    \
            ": .cfi_startproc;" EXIT_ENTRY_CODE(target) "; .cfi_endproc; .size " #name ", . - " #name \
                                                        "; .popsection")

void exit_scan_note_caller(const uint64_t *registers);

/* Whether this process is to be scanned. */
bool exit_scan_is_due(void);

/* Call it before session_announce_end(). With `is_final` the caller will end the process and take no lock on
 * the way. Otherwise other threads cannot be stopped, and there is a scan only if there are none.
 * Signal-safe. */
void exit_scan(bool is_final);
