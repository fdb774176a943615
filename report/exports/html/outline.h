/* outline.h: the tree of stacks in a page. It has the frames that reports show, and below them the functions
 * that were folded or hidden, which a search sees as --focus does. Light branches become [merged]. */
#pragma once

#include "report/exports/html/catalog.h"

struct outline {
    const struct stacks *stacks;
    struct tree tree;
    uint32_t *node_of; /* For each of profile.nodes: its node here, or 0. */
    bool is_merged;
};

/* Keeps at most `most` of the stacks' nodes. A stack that leaves those goes on with [merged], and then its
 * charged frame. */
void outline_make(struct outline *outline, const struct stacks *stacks, size_t most);
void outline_free(struct outline *outline);

/* Each gives a node that stands for many. This keeps what it can of the callers, */
uint32_t outline_keep_callers(struct outline *outline, uint32_t node);
/* this the charged function, */
uint32_t outline_keep_function(struct outline *outline, uint32_t node);
/* and this nothing. */
uint32_t outline_keep_nothing(struct outline *outline, uint32_t node);

/* Writes the members `depths` and `keys`, for the nodes that are not 0 in `places` and their callers. Leaves
 * each one's number in `places`, and returns their count. */
size_t outline_write(const struct outline *outline, uint32_t *places, struct catalog *catalog,
                     struct json *json);
