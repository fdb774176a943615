/* tree.h: a growing tree in which a parent and a key identify a node. Node 0 is the root, and a parent's id
 * is smaller than its children's. */
#pragma once

#include "common/base/array.h"
#include "common/base/idmap.h"

struct tree_node {
    uint32_t parent, key;
};

struct tree {
    ARRAY(struct tree_node) nodes;
    /* Most nodes of a call tree have one child, so only the later children need the hash map. */
    ARRAY(uint32_t) first_children;
    struct idmap later_children;
};

void tree_init(struct tree *tree);
void tree_free(struct tree *tree);

/* Returns the child with that key, which is added if there is none. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t key);

/* Adds a child without looking for its like. Quicker, and uses no memory for look-ups, but tree_child()
 * cannot follow it. */
static inline uint32_t tree_append(struct tree *tree, uint32_t parent, uint32_t key)
{
    array_push(&tree->nodes, (struct tree_node){ parent, key });
    return tree->nodes.count - 1;
}

/* Frees what look-ups need. The tree is then complete. */
void tree_drop_index(struct tree *tree);
