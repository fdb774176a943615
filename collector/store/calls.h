/* calls.h: the pairs of locations that are neighbours in some stack, and what really lies between them. */
#pragma once

#include "collector/store/names.h"

struct call {
    uint32_t caller, callee;         /* Locations. The second is 0 where the stack ends. */
    uint32_t first_step, step_count; /* None if the stack is right as it is. */
};

/* What follows the caller: each tail call, and then the callee. */
struct call_step {
    uint32_t location;
    bool is_exact;
    struct naming choice; /* For code that several functions share. */
};

/* names.c answers them, in order. */
extern struct calls {
    ARRAY(struct call) all;
    ARRAY(struct call_step) steps;
    size_t answered;
} calls;

/* Then the caller is the start of the function that the opener called, if that is known. */
bool call_opens_region(uint32_t callee);

/* Returns its index plus one, or 0 if nothing can be missing between the two. */
uint32_t call_find(uint32_t caller, uint32_t callee);
