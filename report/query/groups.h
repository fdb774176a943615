/* groups.h: adds shares up by thread, process or stretch of time, and finds each group's hottest function. */
#pragma once

#include "report/query/stacks.h"

struct group {
    int64_t value;
    uint32_t hottest; /* A function, or 0. */
    int64_t hottest_value;
};

struct group_part {
    uint32_t group, function;
    int64_t value;
};

/* A zeroed set of groups is empty. */
struct groups {
    ARRAY(struct group_part) parts;
    struct idmap part_ids;
};

void groups_add(struct groups *groups, uint32_t group, uint32_t function, int64_t value);

/* Returns the `count` groups, which the caller frees, and releases the rest. */
struct group *groups_finish(struct groups *groups, size_t count);

/* "solve (60%)", or nothing. */
const char *group_hottest_text(struct profile *profile, const struct group *group);
