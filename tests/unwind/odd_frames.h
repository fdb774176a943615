/* odd_frames.h: frames that a compiler does not make. Each calls function(argument). */
#pragma once

#include <stdint.h>

typedef void callee(const void *argument);

/* Its table finds the CFA through a register that is neither SP nor FP, as the loader's trampoline does. */
void call_from_other_register(const void *argument, callee *function);

/* Has no table, but keeps a frame pointer. */
void call_without_table(const void *argument, callee *function);

/* Has no table, and `fp` in the frame pointer. It can be copied elsewhere. */
void call_with_fp(const void *argument, callee *function, uintptr_t fp);
extern const char call_with_fp_end[];

/* Moves to another stack without telling its table, which then points past that stack's top. */
void call_on_stack(const void *argument, callee *function, void *top);
