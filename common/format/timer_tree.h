/* tree.h: the places where timers ran, as a tree that recursion cannot deepen. A zeroed tree is empty.
 *
 * A path holds each running name in the order of its outermost start, and ends with the innermost name. So a
 * timer that starts inside itself stays where it is, and `a b a b a` is `a b a`. */
#pragma once

#include "common/base/array.h"
#include "common/base/idmap.h"

enum { TIMER_MAX_DEPTH = 200 };

struct timer_place {
    uint32_t parent, name;
    uint32_t depth;
    bool is_repeat; /* An ancestor has its name. */
};

struct timer_tree {
    ARRAY(struct timer_place) places; /* Item 0 is outside all timers. Parents come first. */
    struct idmap children;
};

/* Where a thread is after it starts `name` at `place`. At the greatest depth, that is where it was. */
uint32_t timer_tree_enter(struct timer_tree *tree, uint32_t place, uint32_t name);

void timer_tree_free(struct timer_tree *tree);
