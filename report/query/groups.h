/* groups.h: adds costs up by function within groups, such as threads or stretches of time. */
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
    ARRAY(struct group_part) parts; /* In order of first use. */
    struct idmap part_ids;          /* From a group and a function to its place in `parts`, plus one. */
};

void groups_add(struct groups *groups, uint32_t group, uint32_t function, int64_t value);
void groups_free(struct groups *groups);

/* Returns the `count` groups, which the caller frees, and releases the rest. */
struct group *groups_finish(struct groups *groups, size_t count);

/* "solve (60%)", or nothing. */
const char *group_hottest_text(struct profile *profile, const struct group *group);
