/* sharing.h: what the running processes have in common, by their latest censuses. */
#pragma once

#include "collector/analyses/footprint/resident.h"

struct sharing {
    int64_t in_files; /* Each page once, but for those that are charged to a stack. */
    int64_t repeated; /* What the sum of their anonymous memory counts more than once. */
};

struct sharing sharing_find(void);
