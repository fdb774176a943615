/* slots.h: the collector's end of the slots in shared memory. */
#pragma once

#include "collector/process.h"

/* Whether some are ready and not yet adopted. */
bool slots_are_new(void);

/* Maps those, and passes each to `adopt` in the order in which they were claimed. */
void slots_adopt_new(void (*adopt)(struct slot *slot));

/* NULL unless it is adopted. */
struct slot *slot_get(uint32_t index);

/* Nothing may write to it any more. Clears it for another process. */
void slot_release(struct slot *slot);
