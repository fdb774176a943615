/* perf.h: gives each running thread a user-only perf clock, which can fire faster than the kernel's tick.
 * The collector holds the descriptors, and the kernel sends SIGPROF straight to the thread. */
#pragma once

#include "collector/sources/rings/member.h"

/* Gets ready, if these modes need it. */
void perf_start(uint32_t modes);

/* Moves the slot's clock a step towards what its thread wants. Quick when there is nothing to do. */
void perf_tend(struct slot *slot);

void perf_close(struct slot *slot);
