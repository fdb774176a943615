/* files.h: from the file names that a user gave, or left out, to a profile that is ready to report on. */
#pragma once

#include "report/model/filter.h"

/* Reads and merges the files, or with none the newest .rprof in the current folder, and names their
 * functions. A recording that is finishing is waited for; one that is running is read as far as it goes.
 * Initialises `profile`, which the caller releases with profile_free() whatever the result. */
bool profile_open(struct profile *profile, const char *const *paths, size_t count,
                  const struct filter *filter, struct error *err);

/* What profile_open() does after the loader. */
bool profile_prepare(struct profile *profile, const struct filter *filter, struct error *err);
