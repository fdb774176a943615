/* peaks.h: the moment at which the chosen processes held the most. */
#pragma once

#include "report/query/selection.h"

struct high_point {
    uint64_t time_ns, bytes;
    uint32_t process;   /* The one that held most then. 0: none ever held any. */
    uint32_t count;     /* Of those that are part of it. */
    enum column column; /* That has its costs. */
};

/* `column` is COLUMN_PEAK or COLUMN_RESIDENT. Of `chosen`, by process, it leaves those that are part of it.
 */
struct high_point peaks_choose(const struct profile *profile, enum column column, enum space space,
                               bool *chosen);

static inline enum column peaks_tree_column(enum column column)
{
    return column == COLUMN_PEAK ? COLUMN_TREE_PEAK : COLUMN_TREE_RESIDENT;
}
