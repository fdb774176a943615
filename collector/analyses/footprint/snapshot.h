/* snapshot.h: what one process held at one moment, by cell. A zeroed one is empty. */
#pragma once

#include "collector/analyses/heap/live.h"

struct part {
    uint32_t cell;
    int64_t bytes;
    int64_t live_bytes,
        growth; /* Of resident ones: how much the cell had allocated, and gained since the last. */
};

struct snapshot {
    ARRAY(struct part) parts; /* A cell has at most one. */
    uint64_t time_ns, tree_bytes;
    bool is_unwritten;
};

int64_t snapshot_bytes(const struct snapshot *snapshot);
void snapshot_copy(struct snapshot *to, const struct snapshot *from);

/* Adds to the row of a marker, and returns that. */
struct part *snapshot_mark(struct snapshot *snapshot, struct process *process, enum marker marker,
                           int64_t bytes);

/* Its parts by cell, or NULL. The result lasts until the snapshot changes; the caller frees it. */
const struct part **snapshot_index(const struct snapshot *snapshot);

void snapshot_write(struct snapshot *snapshot, struct process *process, enum column column, enum space space);
void snapshot_keep(const struct snapshot *snapshot);
