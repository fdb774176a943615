/* ingest.h: turns the events in a slot's rings into typed ones. Survives any bytes. */
#pragma once

#include "collector/sources/rings/member.h"

/* Sets up the readers of a slot whose `shared` is mapped. */
void ingest_open(struct slot *slot);

/* These take in the hook ring, no further than `end`, which ring_end() has checked. They stop before a heap
 * event, and then return true and its turn. The second does not stop for those of the turn that it is given.
 */
bool ingest_up_to_heap(struct slot *slot, uint64_t end, uint32_t *turn);
bool ingest_turn(struct slot *slot, uint64_t end, uint32_t *turn);

/* Heap events are sent on in batches. Call the first before turning to another process, and then the second,
 * which tells a writer how far its events have been taken in. */
void ingest_flush(void);
void ingest_release(struct slot *slot);

/* Takes in the sample ring. The hook ring must have been taken in up to a head that was loaded after this
 * one. */
void ingest_samples(struct slot *slot, uint64_t ring_head);
