/* order.h: the last step of building stacks. */
#pragma once

#include "report/query/stacks.h"

/* Fills stacks.nodes from a tree whose keys are functions or frames, as the granularity says, leaving out the
 * nodes with no cost. Turns node_of, unless it is NULL, from the tree's ids into the new ones. Frees the tree
 * and `selves`. */
void order_nodes(struct stacks *stacks, struct tree *tree, int64_t *selves);
