/* moments.h: when in its slice a cell's time fell. The costs stay exact whatever is kept of this.
 * A moment as long as the resolution is kept. Of shorter ones, one is kept for each such length that they add
 * up to. */
#pragma once

#include "collector/store/cells.h"

/* The cell must have been touched. For COLUMN_TIME it is a sample that was taken at `start_ns`. */
void moment_add(uint32_t cell, enum column column, uint64_t start_ns, uint64_t length_ns);

/* The finest resolution at which the moments of all threads fit in their share of the file. */
uint64_t moments_choose_resolution(uint64_t slice_length_ns);

/* Leaves those that the resolution keeps, in order of time. */
void moments_thin(struct thread *thread, uint64_t resolution_ns);
