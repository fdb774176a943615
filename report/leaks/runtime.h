/* runtime.h: tells the blocks that libc, the loader and libstdc++ keep for themselves from the program's. */
#pragma once

#include "report/model/profile.h"

/* `node` is the allocating stack, in profile.nodes. Needs only exported names, so a stripped libc will do. */
bool runtime_keeps(const struct profile *profile, uint32_t node);
