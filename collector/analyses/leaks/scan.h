/* scan.h: reads a stopped process's memory once, in order, and keeps only which blocks it points to. */
#pragma once

#include "collector/analyses/leaks/graph.h"
#include "collector/analyses/leaks/reused.h"
#include "collector/processes/process.h"

/* Gives the graph its roots and edges. Returns false, with errno set, if the process is closed to us, too
 * large (EFBIG) or gone.
 */
bool scan_process(struct graph *graph, struct process *process, pid_t tid, const struct reused *reused);
