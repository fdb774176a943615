/* sites.h: finds stacks for the faults that have none. A site is a thread's PC, its SP and, in a function
 * with no frame, the return address. Its faults wait for the next stack that is copied there. */
#pragma once

#include "collector/events/stage.h"
#include "collector/outside/interpreter.h"
#include "collector/outside/perf.h"

struct fault {
    pid_t pid, tid, origin;
    uint64_t time_ns;
    uint64_t pc, sp, top; /* `top` is the word at SP. */
    uint64_t bytes;       /* 0: another event counts it. */
};

struct site {
    uint64_t pc, caller;
    uint32_t stack;        /* The latest, or 0. */
    uint64_t count, bytes; /* Of those that wait. */
};

struct sites {
    ARRAY(struct site) all;
    struct idmap indexes; /* Plus one. */
    bool some_wait;
    pid_t origin; /* The one thread whose events count for this one. */
    struct interpreted_thread interpreted;
};

extern const struct stage faults_source;
STAGE_STATE(faults_source, thread, struct sites, sites_of)

/* `copy` may be NULL. */
void sites_take(struct thread *thread, const struct fault *fault, const struct copy *copy);

/* Sends those that wait with their site's latest stack. If `is_whole`, the others go with a frame or two. */
void sites_flush(struct thread *thread, bool is_whole);

void sites_forget(struct thread *thread);
