/* losses.h: what the collector says that it missed. */
#pragma once

#include "report/query/stacks.h"

/* Of the processes that the query asks for. `why_blind` is about one of `modes`, or NULL. */
struct losses losses_sum(const struct profile *profile, const struct selection *selection, uint32_t modes);

/* Tells a cost that is small from one that was not measured, for the stacks of one file. Fails, and says why,
 * if their total may be less than the program's. */
bool losses_check_complete(const struct stacks *stacks, struct error *err);
