/* turns.h: reads a slot's hook ring, one turn of heap events at a time. Survives any bytes. */
#pragma once

#include "collector/sources/rings/member.h"

/* These take in the hook ring, no further than `end`, which ring_end() has checked. They stop before a heap
 * event, and then return true and its turn. The second does not stop for those of the turn that it is given.
 */
bool turns_find_next(struct slot *slot, uint64_t end, uint32_t *turn);
bool turns_take(struct slot *slot, uint64_t end, uint32_t *turn);

/* Heap events are sent on in batches. Call the first before turning to another process, and then the second,
 * which tells a writer how far its events have been taken in. */
void turns_flush(void);
void turns_release(struct slot *slot);
