/* altstack.h: which alternate signal stack the kernel knows of, and which the program believes in.
 *
 * Ours stands in whenever the program has none, so that a signal never lands on a nearly full stack. It also
 * stands in while a handler runs on a tight one of the program's, so that a sample does not land on top of
 * that handler. The return from the handler puts the program's back. */
#pragma once

#include "preload/state.h"

#include <setjmp.h>

/* Too small for a handler of the program's with ours on top, and too small for ours alone. */
bool altstack_is_tight(const stack_t *stack);
bool altstack_is_tiny(const stack_t *stack);

/* As sigaltstack(), on the program's view, in an attached thread. */
int altstack_exchange(const stack_t *stack, stack_t *old);

/* At the start of a handler: unblocks those that only we have blocked, if there is room. Keeps errno. */
void altstack_admit(uint64_t signals);

/* Jumps to the context, or else the target, if that leaves a handler on a tight stack. Otherwise returns. */
void altstack_leave(const ucontext_t *context, jmp_buf target, int value);
