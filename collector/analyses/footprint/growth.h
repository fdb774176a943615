/* growth.h: says who took the pages that became resident after a census. */
#pragma once

#include "collector/analyses/footprint/snapshot.h"

/* Shares the bytes out among the blocks that can have taken them, as those are now or were at the heap's
 * peak. What is in doubt goes to MARKER_UNMEASURED. */
void growth_add(struct snapshot *snapshot, struct process *process, int64_t bytes, bool is_at_peak);
