/* wrappers.h: where the allocator's wrappers begin in a recorded stack. A location's code shows only that it
 * passes a request on. It is a wrapper's if all the frames inside it do the same, or are the allocator's. */
#pragma once

#include "report/model/profile.h"

/* The wrappers' caller has the frames above `node`, and `kept` of those at its location. */
struct wrapped {
    uint32_t node; /* 0: the stack ends in no wrapper. */
    uint32_t kept;
};

struct wrapped wrappers_find(const struct profile *profile, uint32_t stack);

/* Unmarks the functions among which one call chooses, and that nothing else calls: they are its cases, and to
 * fold them would join rows and tell none apart. */
void wrappers_spare_cases(struct profile *profile);
