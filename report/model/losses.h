/* losses.h: what the collector says that it missed. */
#pragma once

#include "report/model/filter.h"

/* Fills in `blind_modes` if that is what a note of the collector's is about. `text` is the profile's own. */
void losses_take_note(struct losses *losses, const char *text);

/* Of the processes that the filter keeps. `why_blind` is about one of `modes`, or NULL. */
struct losses losses_sum(struct profile *profile, const struct filter *filter, uint32_t modes);
