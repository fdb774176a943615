/* drain.h: reads all of a process's rings, so that its heap events are applied in a true order.
 *
 * Each ring's goal is what it held at a first look. Whatever an event within a goal depends on had been sent
 * by then, so a second look finds it. The rings are merged by their turns until all have reached their goals.
 *
 * A thread may be suspended between taking its turn and sending the event, or never come back. Nothing waits
 * for it. Its free has not begun, or its allocation has not returned, so no event that was sent meanwhile can
 * depend on it, and when it comes it is the earliest. */
#pragma once

#include "collector/processes/process.h"

/* Takes in all that had been written when it was called. Returns the most words that any slot held. */
uint64_t drain(struct process *process);
