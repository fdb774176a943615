/* stacks.h: every distinct stack of the recording, as one tree. A stack is its innermost node; ids count
 * from 1. */
#pragma once

#include "collector/processes/process.h"
#include "collector/store/names.h"
#include "common/base/idmap.h"
#include "common/format/format.h"
#include "common/protocol/events.h"

struct location {
    uint64_t address;
    uint32_t module; /* 0: the address is a marker. */

    /* Kept by names.c. */
    uint8_t need;
    uint32_t callee; /* The location after it in the first stack that had it. */
    struct naming naming;
};

/* A node lists its first few children, the latest first, and the map has the others. Most have one or two,
 * which were made at about the same time and so are near in memory. */
struct node {
    uint64_t key; /* Among its siblings: a frame of a module or of a runtime, or else its location. */
    uint32_t parent;
    uint32_t location;
    uint32_t first_child, next_sibling;
    uint32_t recent_cell; /* A hint for cell_find(). */
    uint8_t listed;       /* How many children it lists, plus one if it has others. */
    bool has_indexed_cells;
};

struct stacks {
    ARRAY(struct node) nodes;         /* Item 0 is the empty stack. */
    ARRAY(struct location) locations; /* Item 0 is unused. */
    struct idmap children[256];       /* By the parent. One map would hold the rings up as it grew. */
    struct idmap location_ids;
};

extern struct stacks stacks;

void stacks_start(void);

uint32_t stack_find_location(uint32_t module, uint64_t address);
uint32_t stack_locate_frame(uint64_t frame); /* One of a module, or of a runtime. */
uint32_t stack_add_location(uint32_t stack, uint32_t location);
uint32_t stack_add_marker(uint32_t stack, enum marker marker);

uint32_t stack_search_frame(uint32_t stack, uint64_t frame, struct jit_owner *owner);

/* The stack with one more frame, as the rings give it. The profiler's own frames add nothing. */
static inline uint32_t stack_add_frame(uint32_t stack, uint64_t frame, struct jit_owner *owner)
{
    uint32_t child = stacks.nodes.items[stack].first_child;
    return stacks.nodes.items[child].key == frame && frame >> FRAME_MODULE_SHIFT
               ? child
               : stack_search_frame(stack, frame, owner);
}

/* Each of `nodes` is the one before with a frame added. Adds them again, at the owner's present time. */
void stack_renew(uint32_t *nodes, uint32_t depth, struct jit_owner *owner);

bool frame_is_ours(uint64_t frame);

/* If they are many, the second forgets each stack that was not passed to the first since last time, and is no
 * part of one that was. */
void stack_keep(uint32_t stack);
void stacks_prune(void);
