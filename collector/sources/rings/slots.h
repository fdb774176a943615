/* slots.h: the collector's end of the slots in shared memory. */
#pragma once

#include "collector/sources/rings/member.h"

/* Whether some are ready and not yet adopted. */
bool slots_are_new(void);

/* Maps those, and passes each to `adopt` in the order in which they were claimed. */
void slots_adopt_new(void (*adopt)(struct slot *slot));

/* Adopts only the new threads of a member. */
void slots_adopt_threads(struct process *process);

/* About how much of the process's resident memory is ours. */
uint64_t slots_resident_bytes(struct process *process);

/* Those that are adopted. */
void slots_each(void (*visit)(struct slot *slot));

/* NULL unless it is adopted. */
struct slot *slot_get(uint32_t index);

/* Nothing may write to it any more. Clears it for another process. */
void slot_release(struct slot *slot);

/* Takes back the memory of the rings that have been silent for a while. */
void slots_shrink_idle(struct process *process);
