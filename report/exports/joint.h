/* joint.h: the samples of every recorded metric on one tree, so that a stack is written once with all its
 * values. */
#pragma once

#include "report/exports/samples.h"

struct joint_metric {
    struct stacks stacks; /* All have the same nodes, of which only `parent`, `end` and `frame` are set. */
    struct samples samples;
    size_t next; /* In samples.list. */
};

struct joint {
    struct joint_metric metrics[COLUMN_COUNT];
    size_t count;

    /* The latest sample. */
    uint32_t thread, timer, node;
    int64_t values[COLUMN_COUNT]; /* As `metrics`. */
};

/* `chosen` has frames, and is the first metric. The others get its query, -n included, and may add notes. */
void joint_begin(struct joint *joint, const struct stacks *chosen);

/* By thread, timer and node. Returns false after the last. */
bool joint_next(struct joint *joint);
void joint_end(struct joint *joint);
