/* mappings.h: follows a process's own anonymous mappings. Unlike blocks, they may be cut anywhere and
 * overlaid. */
#pragma once

#include "collector/analyses/heap/live.h"

void mappings_apply(struct heap *heap, struct heap_event event);

/* Counts again the pages that were given back and have been touched since. Takes a small share of the time.
 */
void mappings_settle(struct process *process);

/* Appends the ranges that may have memory, in order, each with the cell that it has or would have. */
void mappings_list(struct process *process, placed_blocks *found);

/* Forgets the addresses. */
void mappings_free(struct heap *heap);

/* Keeps the stacks that have reserved address space. */
void mappings_keep(const struct heap *heap);
