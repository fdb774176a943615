/* ingest.h: turns the events in a slot's rings into typed ones. Survives any bytes. */
#pragma once

#include "collector/sources/rings/member.h"

/* Sets up the readers of a slot whose `shared` is mapped. */
void ingest_open(struct slot *slot);

/* One of the hook ring's that is not of the heap, or that makes no sense. It may take those after it along,
 * up to `end`. */
void ingest_event(struct slot *slot, const uint64_t *event, uint64_t head, uint64_t end);

/* Takes in the sample ring. The hook ring must have been taken in up to a head that was loaded after this
 * one. */
void ingest_samples(struct slot *slot, uint64_t ring_head);
