/* compare.h: what a test program may ask of the preloaded compare.c. */
#pragma once

#include "preload/unwind/unwind.h"

/* The calling thread's latest stack, from an allocation or from SIGPROF. */
const struct unwind_stack *compare_last_stack(bool from_signal);

/* Whether it is a sample's, and was cut because another thread had the lock. */
bool compare_is_excused(const struct unwind_stack *stack);

/* The frame that stands for an address. */
uint64_t compare_frame_at(uintptr_t address);

/* Whether each walk through this return address would need libunwind. */
bool compare_needs_full_step(uintptr_t pc);

/* After a jump out of a signal handler, which may have interrupted a hook. */
void compare_after_jump(void);

/* In a child that was forked without the fork handlers. */
void compare_after_raw_fork(void);

/* Of all threads so far. */
long compare_sample_count(void);
long compare_truncated_sample_count(void);
