/* resident.h: what is known of a process's resident memory. */
#pragma once

#include "collector/analyses/footprint/census.h"

struct resident {
    struct resident_size size; /* At the latest tick. No bytes: it is leaving, or cannot be seen. */
    int64_t live, most_bytes;
    bool has_forked;
    uint64_t family; /* The serial of the program that it is, or is a fork of. */
    struct census latest;

    /* When it was largest. Of the states that it had at that size, the one that lasted longest. */
    struct snapshot largest;
    int64_t largest_size, largest_live, written_bytes;
    uint64_t largest_lasted_ns;
    int64_t steady_live; /* It has been at that size with about so many live bytes, */
    uint64_t steady_since_ns;

    struct snapshot share; /* Of the tree's largest. */
};

extern const struct stage resident_analysis;
STAGE_STATE(resident_analysis, process, struct resident, resident_of)

#define each_resident(process)      \
    array_each(process, &processes) \
        if (resident_of_if_any(*(process)) && resident_of(*(process))->size.bytes)

/* Whether a size has moved far enough from another to be worth a new look. */
static inline bool size_differs(int64_t bytes, int64_t from)
{
    return llabs(bytes - from) > from / 50 + (256 << 10);
}
