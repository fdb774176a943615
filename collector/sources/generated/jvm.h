/* jvm.h: asks a HotSpot JVM for a perf map, as `jcmd PID Compiler.perfmap` does, and never waits for it.
 * Its listener is started by a SIGQUIT, which is sent only if it can have no other effect. */
#pragma once

#include "collector/processes/process.h"
#include "collector/system/proc.h"

/* Zeroed at first. */
struct jvm {
    /* From its maps. */
    char *home, *counters;
    uint64_t code_start, code_end; /* Of libjvm.so. */
    bool has_other_code;           /* A library that is neither the JDK's nor the C runtime's. */

    enum { JVM_IDLE, JVM_STARTING, JVM_ANSWERING, JVM_UNFIT } state;
    bool was_started;  /* Its listener, by us. */
    int64_t socket_ns; /* When that made its socket. */
    bool has_folder;
    int folder_fd, socket; /* The first is its /tmp. */
    FILE *map;
};

/* Call the first with each of its mappings, and then, if there is a `home`, the second with each again. */
void jvm_notice(struct jvm *jvm, const struct proc_mapping *mapping);
void jvm_judge(struct jvm *jvm, const struct proc_mapping *mapping);

static inline bool jvm_is_busy(const struct jvm *jvm)
{
    return jvm->state == JVM_STARTING || jvm->state == JVM_ANSWERING;
}

/* For an idle one. It is then busy, or unfit for good, or still idle if it is not ready. */
void jvm_ask(struct jvm *jvm, const struct process *process);

/* For a busy one. Returns the map when it is complete, for the caller to close. */
FILE *jvm_continue(struct jvm *jvm, const struct process *process);

void jvm_free(struct jvm *jvm, const struct process *process);
