/* paths.h: the bytes of a whole stack, for formats that spell each one out. The caller encodes one frame at a
 * time; the frames that a stack shares with the one before are not encoded again. */
#pragma once

#include "report/query/stacks.h"

enum { PATH_STEP_MAX = 12 };

/* Puts at most PATH_STEP_MAX bytes for the node's own frame just before `end`, and returns where they start.
 */
typedef char *path_encoder(void *context, const struct stack_node *node, char *end);

struct path_step {
    uint32_t node, size; /* The size of the path up to and with this node. */
};

/* Set the first four fields, and leave the rest zero. */
struct paths {
    const struct stacks *stacks;
    path_encoder *encode;
    void *context;
    bool innermost_first;

    ARRAY(struct path_step) steps;
    id_list fresh;
    char *bytes;
    size_t capacity;
};

/* The result lasts until the next call. Quickest for nodes in ascending order. */
struct bytes paths_spell(struct paths *paths, uint32_t node);
void paths_free(struct paths *paths);
