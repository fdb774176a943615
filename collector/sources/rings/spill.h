/* spill.h: keeps the program going while the main loop is away from the rings, as it is to write a large
 * file. A second thread sleeps until a writer runs out of room, and then moves what the rings hold to our own
 * memory. That is bounded, so a program that the collector cannot keep up with still waits. */
#pragma once

#include "collector/sources/rings/member.h"

/* Events that lay side by side in the hooks' ring, between these positions. */
struct spilled {
    struct spilled *next;
    uint64_t start, end;
    uint64_t words[];
};

/* The main loop reads rings, and adopts and releases slots, only between these two. */
void spill_hold(void);
void spill_let_go(bool is_busy);

/* For the main loop, as it works through what was spilled. */
void spill_if_wanted(void);

void spill_drop_first(struct slot *slot);
