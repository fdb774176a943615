/* modes.h: the table of modes, and lists as people type them. Allocates nothing. */
#pragma once

#include "common/format/format.h"

#include <stdbool.h>

#define MODES_SAMPLED (MODES_CPU | MODE_WALL)       /* Those that need a clock in each thread. */
#define MODES_WAITS (MODE_WALL | MODE_LOCKS)        /* Those that look at blocked threads from outside. */
#define MODES_OUTSIDE (MODES_SAMPLED | MODE_FAULTS) /* Those that need no library. */

/* No mode of its own: while allocations are paused, the blocks that were recorded are still seen to go. */
enum { MODE_FREES = 1 << 30 };

struct mode_info {
    const char *name;
    enum mode mode;
    const char *summary;
};

extern const struct mode_info mode_table[]; /* Ends with a null name. */

/* Steps through a list whose items are parted by any of `separators`. Spaces around an item do not count, and
 * empty items are passed over. Returns false at the end. */
bool list_next(const char **list, const char *separators, struct bytes *item);

/* Reads a list of modes in any letter case. On failure, `bad` is the item that names no mode. */
bool modes_parse(const char *list, uint32_t *modes, struct bytes *bad);
