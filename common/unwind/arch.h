/* arch.h: what the unwinder must know about the processor. Registers go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#if defined(__x86_64__)
#include "common/unwind/x86_64.h"
#elif defined(__aarch64__)
#include "common/unwind/aarch64.h"
#else
#error "ringprof runs on x86-64 and AArch64"
#endif

enum { WORD = sizeof(uintptr_t) };

/* Defined by ARCH_CALL_ON_STACK. */
void arch_call_on_stack(void *argument, void (*function)(void *), void *stack_top);
