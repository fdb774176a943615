/* See odd_frames.h. */
.macro function name
    .p2align 4
    .globl \name
    .type \name, %function
\name:
.endm

    .text
    .globl call_with_fp_end
#if defined(__x86_64__)
function call_from_other_register
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    and $-64, %rsp
    call *%rsi
    mov %rbx, %rsp
    .cfi_def_cfa_register %rsp
    pop %rbx
    .cfi_def_cfa_offset 8
    .cfi_restore %rbx
    ret
    .cfi_endproc

function call_without_table
    push %rbp
    mov %rsp, %rbp
    sub $48, %rsp
    call *%rsi
    leave
    ret

function call_with_fp
    push %rbp
    mov %rdx, %rbp
    call *%rsi
    pop %rbp
    ret
call_with_fp_end:

function call_on_stack
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    mov %rdx, %rsp
    call *%rsi
    mov %rbx, %rsp
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
#else
function call_from_other_register
    .cfi_startproc
    stp x19, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x19, -16
    .cfi_offset x30, -8
    mov x19, sp
    .cfi_def_cfa_register x19
    and sp, x19, #-64
    blr x1
    mov sp, x19
    .cfi_def_cfa_register sp
    ldp x19, x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore x19
    .cfi_restore x30
    ret
    .cfi_endproc

function call_without_table
    stp x29, x30, [sp, #-64]!
    mov x29, sp
    blr x1
    ldp x29, x30, [sp], #64
    ret

function call_with_fp
    stp x29, x30, [sp, #-16]!
    mov x29, x2
    blr x1
    ldp x29, x30, [sp], #16
    ret
call_with_fp_end:

function call_on_stack
    .cfi_startproc
    stp x19, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x19, -16
    .cfi_offset x30, -8
    mov x19, sp
    mov sp, x2
    blr x1
    mov sp, x19
    ldp x19, x30, [sp], #16
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc
#endif

    .section .note.GNU-stack, "", %progbits
