/* interpreter.h: reads a runtime's frames from outside its process. One thread at a time. */
#pragma once

#include "collector/outside/target.h"
#include "common/runtimes/merge.h"

/* What is kept of a thread from one look to the next. Starts zeroed. */
struct interpreted_thread {
    uintptr_t state;
    uint64_t walks;
};

/* Reads the thread's frames. Returns false if the process has no runtime. */
bool interpreter_walk(struct target *target, struct thread *thread, struct interpreted_thread *kept);

/* After that, while the thread may run again: finds their lines, for interpreter_frames(), and perhaps its
 * name. Returns how many pages the two have read, plus one. */
uint32_t interpreter_describe(struct target *target, struct thread *thread, struct interpreted_thread *kept);

/* For a process without the library. Looks in the code that is new since the last call. */
bool interpreter_find(struct target *target);

/* Leaves no frames for interpreter_frames(). */
void interpreter_skip(void);

/* Places those frames among native ones, which are plain addresses. `sps` has their stack pointers. */
const struct runtime_stack *interpreter_frames(const struct target *target, const uint64_t *pcs,
                                               const uint64_t *sps, uint32_t depth, bool truncated);
