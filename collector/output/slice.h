/* slice.h: writes what has gathered in the store to every output, a slice of time at once. */
#pragma once

#include "collector/processes/process.h"

void slice_begin(uint64_t end_ns);

/* Writes the process's costs and clears them. `again`: its own record too, even if it has not changed. */
void slice_write(struct process *process, bool again);

void slice_end(void);
