/* wakes.h: pairs a wait that was seen from outside with the wake that a hook saw end it. */
#pragma once

#include "collector/events/events.h"

#define LONGEST_WAKING_NS (20 * MILLISECOND) /* From a wake to the end of its wait, on a busy machine. */

struct wake {
    uint64_t address; /* Wakes are sorted by this, and otherwise stay in the order of each thread. */
    uint64_t time_ns;
    uint32_t size, tid, stack;
};

typedef ARRAY(struct wake) wake_list;

void wakes_sort(wake_list *wakes);

/* Gives the wait its ender, if the sorted list has one. */
void wakes_find_ender(const wake_list *wakes, struct one_wait *wait);
