/* clone.h: runs a function in a new process, on a stack of its own. */
#pragma once

#include <sched.h>
#include <sys/syscall.h>

/* As clone(), but returns -errno on failure. Before 2.25, glibc's own overwrites the ids that it remembers
 * for the calling thread, if the two share their memory, and raise() and mutexes then go wrong. */
static inline long clone_run(int (*function)(void *), void *stack_top, long flags, void *argument)
{
#ifdef __aarch64__
    register long x8 __asm__("x8") = SYS_clone, result __asm__("x0") = flags;
    register void *x1 __asm__("x1") = stack_top;
    __asm__ volatile("svc 0; cbnz x0, 1f; mov x0, %[argument]; blr %[function]; mov x8, %[exit]; svc 0; 1:"
                     : "+&r"(result)
                     : "r"(x8),
                       "r"(x1), [function] "r"(function), [argument] "r"(argument), [exit] "i"(SYS_exit)
                     : "memory");
#else
    long result = SYS_clone;
    __asm__ volatile(
        "syscall; test %%rax, %%rax; jnz 1f; mov %[argument], %%rdi; call *%[function];"
        "mov %%eax, %%edi; mov %[exit], %%eax; syscall; 1:"
        : "+&a"(result)
        : "D"(flags), "S"(stack_top), [function] "b"(function), [argument] "d"(argument), [exit] "i"(SYS_exit)
        : "rcx", "r11", "memory");
#endif
    return result;
}
