/* census.h: finds out whose each of a running process's resident pages is, from /proc. */
#pragma once

#include "collector/analyses/footprint/snapshot.h"

/* As the kernel counts them. Shared memory is a file's. */
struct resident_size {
    int64_t bytes, anonymous;
    pid_t tid; /* Through which they were found: a first thread that has ended shows none. */
};

bool resident_size_read(const struct process *process, struct resident_size *size);

/* Resident bytes of a file, by their offsets. Or of no file, by their addresses. */
struct file_run {
    uint64_t start, end, file;
};

typedef ARRAY(struct file_run) file_runs;

struct census {
    struct snapshot snapshot;
    struct resident_size size;
    int64_t ring_bytes, library_bytes; /* Ours, which the snapshot leaves out. */
    int64_t mapped_shared_bytes;       /* In files, but charged to the stacks that mapped it. */
    file_runs files;
    int64_t forked_bytes; /* Anonymous ones that it shares with its parent or its children, */
    file_runs forked;     /* and where they are, if that is known. */
};

/* Replaces the last one, unless it fails. `size` is from just now. */
bool census_take(struct census *census, struct process *process, struct resident_size size, bool has_forked);
void census_free(struct census *census);
