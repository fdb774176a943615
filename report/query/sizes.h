/* sizes.h: how large each process was over time. Nothing is recorded while one is idle, so this fills the
 * gaps. */
#pragma once

#include "report/model/profile.h"

/* The most that a process had in a stretch of time. */
struct size {
    uint64_t start_ns, end_ns;
    uint32_t process;
    uint64_t resident_bytes, bytes[SPACE_COUNT];
};

typedef ARRAY(struct size) size_list;

/* By process, and then by time. `chosen` is by process. The caller frees the list. */
size_list sizes_over_time(const struct profile *profile, const bool *chosen);

static inline void sizes_raise(struct size *size, const struct size *other)
{
    size->resident_bytes = MAX(size->resident_bytes, other->resident_bytes);
    for (int space = 0; space < SPACE_COUNT; space++)
        size->bytes[space] = MAX(size->bytes[space], other->bytes[space]);
}
