/* charge.h: which frame of a stack is charged with its cost. */
#pragma once

#include "report/model/filter.h"
#include "report/model/metric.h"

/* The innermost of a stack's frames that have the highest rank is charged, and the frames inside it are left
 * out. Heeds the filter's `own` and `raw`. It is asked once for each frame. */
uint8_t charge_rank(const struct profile *profile, const struct frame *frame, enum charge_kind kind,
                    const struct filter *filter);
