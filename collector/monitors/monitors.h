/* monitors.h: runs each monitor in a process of its own, feeds it the events, and stores its result. */
#pragma once

#include "collector/process.h"
#include "collector/ringprof_monitor.h"

/* Before any thread is started or any other file is opened, because it forks. `collector` is our own path.
 * Fails for one that cannot be found, compiled or loaded. Any other fault becomes a note in the profile. */
bool monitors_start(const char *list, const char *collector, struct error *err);

/* Whether any still wants events. Feed them only then. */
extern bool monitors_are_fed;

void monitors_feed(enum ringprof_event_kind kind, const struct thread *thread, uint32_t node,
                   uint64_t address, uint64_t size, uint64_t weight);

/* The same for a block that is charged to `cell`. `is_freed` is the kind in any space. */
void monitors_feed_block(const struct thread *thread, uint32_t cell, bool is_freed, uint64_t address,
                         uint64_t size, uint64_t weight);

void monitors_feed_end(const struct process *process);

/* Call these two before and after the rings are drained. */
void monitors_mark(void);
void monitors_tend(void);

/* Waits for them for as long as they make progress, and writes their results to the profile. */
void monitors_finish(void);
