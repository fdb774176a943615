/* changes.h: applies allocations and frees to a heap.
 *
 * The usual ones are queued with their cells, and then need nothing of the store. So while the collector is
 * behind, workers apply them, each to one heap at a time, and the main thread reads on. */
#pragma once

#include "collector/analyses/heap/live.h"

/* Queues as many of the first events as are of the usual kind, and returns how many. */
size_t changes_queue(struct process *process, const struct heap_event *events, size_t count);

/* Any event but one of mappings, at once. */
void changes_apply(struct heap *heap, const struct heap_event *event);
