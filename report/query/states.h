/* states.h: how long threads ran, waited for a CPU and were blocked, by the scheduler's counts. */
#pragma once

#include "report/query/selection.h"

struct states {
    int64_t running_ns, ready_ns, blocked_ns; /* All 0 if they are not known. */
};

/* Each thread's in the range, by its id. The caller frees the result. */
struct states *states_of_threads(const struct profile *profile, const struct selection *selection);

/* Notes why the threads waited for a CPU, if they did so much and the cause is their own number or a cgroup's
 * limit. Returns whether it did. */
bool states_note_shortage(struct profile *profile, const struct selection *selection);
