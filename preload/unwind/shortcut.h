/* shortcut.h: remembers the new frames of a rejoining walk, to guess those of a later one. A walk must wait
 * for each frame before it can find the next; a guess is confirmed by loads that do not wait for each other.
 */
#pragma once

#include <stdint.h>

enum {
    SHORTCUT_BITS = 7,
    SHORTCUT_HOPS = 10,
    SHORTCUT_WARM_UP = 4096, /* Walks before a thread spends memory on shortcuts. */
};

/* Places are in words above the innermost SP, so a shortcut serves at any depth of a recursion. */
enum { PLACE_IN_WALKER = UINT16_MAX, PLACE_UNUSED = UINT16_MAX - 1, PLACE_LIMIT = UINT16_MAX - 1 };

struct hop {
    uintptr_t pc;
    uint64_t id;
    uint16_t sp, pc_slot;
    uint16_t fp, fp_slot; /* The slot is PLACE_UNUSED if the step does not depend on FP. */
};

struct shortcut {
    uint64_t generation; /* Of the modules. 0 if there is no shortcut here. */
    uint16_t count;
    uint16_t sp, pc_slot, fp_slot;  /* Of the join point that it leads to. */
    struct hop hops[SHORTCUT_HOPS]; /* Outermost first. */
};
