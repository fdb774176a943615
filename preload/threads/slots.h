/* slots.h: claims and maps slots of the shared memory. May change errno. */
#pragma once

#include "preload/state.h"

/* Returns NULL when none is left or it cannot be mapped. `fd` is the shared memory's, or -1: it is not
 * needed. */
struct shared_slot *slot_claim(int fd);

/* Maps what the collector has put in the slots from this one on, or returns NULL. */
void *slots_map(uint32_t index, size_t bytes);

/* Hands a claimed slot, now filled in, to the collector, which frees it when the process has ended. */
void slot_publish(struct shared_slot *slot);
