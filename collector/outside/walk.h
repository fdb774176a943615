/* walk.h: walks the stack of another process's blocked thread, of which the kernel gives SP and PC alone. */
#pragma once

#include "collector/outside/target.h"

/* After target_begin() and interpreter_walk(). `pc` is inside the instruction that blocked. Returns the
 * stack, or 0 if the walk should be tried again later. */
uint32_t walk_blocked(struct target *target, uint64_t sp, uint64_t pc);
