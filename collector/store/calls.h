/* calls.h: the pairs of locations that are neighbours in some stack, and the tail calls between them. */
#pragma once

#include "common/base/array.h"

#include <stdint.h>

struct call {
    uint32_t caller, callee; /* Locations. The second is 0 where the stack ends. */
    uint8_t jump_count;
    uint32_t first_jump;
};

struct jump {
    uint32_t location;
    bool is_exact;
};

/* names.c answers them, in order. */
extern struct calls {
    ARRAY(struct call) all;
    ARRAY(struct jump) jumps;
    size_t answered;
} calls;

/* Returns its index plus one, or 0 if nothing can be missing between the two. */
uint32_t call_find(uint32_t caller, uint32_t callee);
