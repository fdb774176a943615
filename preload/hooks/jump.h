/* jump.h: where a longjmp() goes. glibc stores the stack pointer mangled with a secret of the process's. */
#pragma once

#include <setjmp.h>
#include <stdint.h>

#ifdef __aarch64__
static __attribute__((noinline)) uintptr_t jump_sp(const jmp_buf target)
{
    jmp_buf own;
    uintptr_t sp;
    _setjmp(own);
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    return target->__jmpbuf[13] ^ own->__jmpbuf[13] ^ sp;
}
#else
static inline uintptr_t jump_sp(const jmp_buf target)
{
    uintptr_t sp = target->__jmpbuf[6];
    __asm__("ror $17, %0; xor %%fs:0x30, %0" : "+r"(sp));
    return sp;
}
#endif
