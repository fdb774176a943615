/* flow.h: follows every way through a function's code, until what is known at each instruction is settled. */
#pragma once

#include "symbolize/elf/machine.h"
#include "symbolize/support/values.h"

enum { ARGUMENT_COUNT = 6 };
extern const uint8_t argument_registers[ARGUMENT_COUNT];

enum flow_goal {
    FLOW_CALLS,   /* From the entry: what each call is given. */
    FLOW_BLOCK,   /* From a call that gave a block, into callees too. Fails as soon as the block is filled. */
    FLOW_GLANCE,  /* The same in haste, knowing nothing of the frame: it errs towards the block's return. */
    FLOW_TOUCHES, /* Likewise knowing nothing: which of the next instructions touch the block. */
};

struct point {
    uint64_t address;
    struct x86_instruction instruction;
    struct values values; /* Before it. */
    struct touch touch;
    bool is_queued;
};

/* Set the first four fields and zero the others. */
struct flow {
    struct machine *code;
    enum flow_goal goal;
    uint64_t source;         /* The call that gave the block. */
    bool source_is_indirect; /* It led to the allocator through a pointer. */

    ARRAY(struct point) points;
    struct values returned; /* If `returns`. */
    bool returns, failed;

    struct idmap point_ids;
    ARRAY(uint32_t) queue;
    int depth, steps;
    int32_t entry_sp;
    bool is_guessing; /* A glance has passed a call, after which RAX may or may not be the block. */
};

/* Unless the frame is unknown, SP was at offset 0 at the function's entry. */
void flow_follow(struct flow *flow, uint64_t address, const struct values *values);
void flow_free(struct flow *flow);

/* Whether a jump leaves the function for code that is not followed. */
bool flow_is_tail_call(struct flow *flow, const struct point *point);

/* Forgets what a callee that is not followed may change. */
void flow_pass_call(struct values *values, struct callee callee);

/* Zeroing counts only at a fixed place, where it sets a field. */
static inline int32_t touch_filled(struct touch touch)
{
    return touch.is_zeroing && touch.end == ANYWHERE ? 0 : touch.end;
}
