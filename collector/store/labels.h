/* labels.h: what a thread was doing, in the program's own words. A label is a place in a tree; 0 is none. */
#pragma once

#include "common/base/intern.h"
#include "common/format/timer_tree.h"

extern struct labels {
    struct timer_tree tree;
    struct intern names;
} labels;

/* Lasts as long as the collector. */
static inline const char *label_name(uint32_t label)
{
    return label ? intern_text(&labels.names, labels.tree.places.items[label].name) : "";
}
