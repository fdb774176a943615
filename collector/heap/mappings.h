/* mappings.h: follows a process's own anonymous mappings. Unlike blocks, they may be cut anywhere and
 * overlaid. */
#pragma once

#include "collector/heap/heap.h"

void mappings_apply(struct heap *heap, struct heap_event event);

/* Forgets the addresses. */
void mappings_free(struct heap *heap);

/* Keeps the stacks that have reserved address space. */
void mappings_keep(const struct heap *heap);
