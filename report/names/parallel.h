/* parallel.h: the steps of names_prepare() for OpenMP and MPI, whose runtimes the table in charge.c knows. */
#pragma once

#include "report/model/profile.h"

/* Without one, the steps have nothing to do. Every function must have its `origins`. */
bool has_parallel_runtime(const struct profile *profile);

/* Whether a compiler has made the function out of the body of an OpenMP directive. */
bool is_outlined(const struct function *function);

/* Names each of those for its function and its directive's line. Comes before distinct_functions(). */
void name_regions(struct profile *profile);

/* The last step. Sets profile.activities, and unless `raw`, takes OpenMP's frames out from between the
 * program's, and ends each stack's time at the call into a runtime. */
void tell_activities(struct profile *profile, bool raw);

static inline const struct location *location_of(const struct profile *profile, uint32_t node)
{
    return &profile->locations.items[profile->nodes.nodes.items[node].key];
}

/* The one that was called there, and not inlined. */
static inline uint32_t function_at(const struct profile *profile, uint32_t node)
{
    return node ? location_frame(profile, location_of(profile, node), 0)->function : 0;
}

static inline bool opens_region(const struct location *location)
{
    return !location->module && (location->address == MARKER_REGION || location->address == MARKER_BARRIER);
}
