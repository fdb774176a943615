/* ingest.h: turns the events in a slot's rings into typed ones. Survives any bytes. */
#pragma once

#include "collector/sources/rings/member.h"

/* Sets up the readers of a slot whose `shared` is mapped. */
void ingest_open(struct slot *slot);

/* Takes in the hook ring up to `end`, which ring_end() has checked. Stops before a heap event whose number is
 * `limit` or later: then it returns false, and that number in `waiting`. */
bool ingest_hooks(struct slot *slot, uint64_t end, uint32_t limit, uint32_t *waiting);

/* Takes in the sample ring. The hook ring must have been taken in up to a head that was loaded after this
 * one. */
void ingest_samples(struct slot *slot, uint64_t ring_head);
