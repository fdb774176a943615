/* series.h: makes one run of the rotated files of a recording, in whatever order they were read. */
#pragma once

#include "report/model/profile.h"

/* Takes recordings whose `series` is the same within each, and fills in all that depends on their order. */
void series_join(struct profile *profile);

/* Whether no file covers some time between this one and the one before it. */
static inline bool series_has_gap_before(const struct profile *profile, const struct recording *recording)
{
    return recording->previous && profile->recordings.items[recording->previous].end_ns < recording->begin_ns;
}
