/* walk.h: walks the stack of another process's thread. */
#pragma once

#include "collector/outside/target.h"

/* After target_begin() and interpreter_walk(). Of a blocked thread the kernel gives SP and PC alone, and `pc`
 * is inside the instruction that blocked. Returns the stack, or 0 if the walk should be tried again later. */
uint32_t walk_blocked(struct target *target, uint64_t sp, uint64_t pc);

/* Likewise, from all the registers. */
uint32_t walk_sample(struct target *target, const ucontext_t *context);

/* The stack with one more frame. The profiler's own add nothing. */
uint32_t walk_add_frame(struct target *target, uint32_t stack, uint64_t pc);
