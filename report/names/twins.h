/* twins.h: tells which of the waits that were seen from outside a hook has timed too. */
#pragma once

#include "report/model/profile.h"

struct timed_wait {
    uint64_t end_ns;
    const struct one_wait *wait;
};

struct timed_waits {
    const struct profile *profile;
    ARRAY(struct timed_wait) waits; /* By thread, then by time. */
    size_t *firsts;                 /* Of each thread's, and then their count. */
    uint64_t *longest_merged_ns;    /* By thread. Of such waits only one has its time. */
    bool *processes;                /* That have any. */
    struct idmap locks;             /* Those of each process. */
};

/* Call it while the waits still have their variables. Release with timed_waits_free(). */
void timed_waits_find(struct timed_waits *timed, const struct profile *profile);
void timed_waits_free(struct timed_waits *timed);

/* `is_hooked` is what its stack suggests. */
bool is_twin(const struct timed_waits *timed, const struct one_wait *wait, bool is_hooked);
