/* drain.h: reads all of a process's rings, so that its heap events are applied in a true order.
 *
 * A thread may be suspended between taking an event's number and sending it, or never come back. Nothing
 * waits for it. Its free has not begun, or its allocation has not returned, so no event that was numbered
 * meanwhile can depend on it. A gap is therefore passed over once every ring has been read again, and an
 * event that comes late is applied before any newer one. */
#pragma once

#include "collector/processes/process.h"

/* Takes in all that had been written when it was called. Returns the most words that any slot held. */
uint64_t drain(struct process *process);
