/* walker.h: the state of a walk, shared by its quick loop (walk.c) and its careful steps (step.c). */
#pragma once

#include "preload/unwind/gate.h"
#include "preload/unwind/memory.h"
#include "preload/unwind/modules.h"

/* A walk goes a little past the limit, to learn how far a stack must shrink before it fits again. */
enum { WALK_LIMIT = UNWIND_MAX_DEPTH + UNWIND_MAX_DEPTH / 4 };

/* Where a call pushes nothing, a frame pointer gives only a lower bound of the caller's SP. Such an SP has
 * this bit set. */
enum { SP_INEXACT = 1 };

/* A frame of the walk under way. */
struct visit {
    uintptr_t pc; /* One past the instruction: a return address, or an interrupted PC plus one. */
    uintptr_t sp;
    const uintptr_t *pc_slot, *fp_slot; /* Where its PC and FP were found. */
    uint64_t frame;
    uint64_t uses_fp; /* 1 if the step to its caller does. */
};

/* A word that the previous walk read. While it and all marks before it hold, so do the frames up to here. */
struct mark {
    const uintptr_t *slot;
    uintptr_t value;
    uintptr_t fp;
    uint64_t place; /* Of a return address: see mark_place(). Of a saved FP: 0. */
};

/* What only the careful steps need. */
struct care {
    enum gate_patience patience;
    bool doubtful;                /* A step was guessed, so what follows may be no frame at all. */
    bool truncated;               /* Set by the step that ends the walk. */
    const struct visit *barrier;  /* The outermost frame whose step marks cannot vouch for. */
    const struct visit *base;     /* From this frame on, each step had a table. */
    const ucontext_t *context;    /* All registers of `base`, if a signal interrupted it. */
    const struct module *checked; /* Found to be current in this walk. */
};

/* The arrays grow away from two points, so that a shallow stack touches little memory. */
struct unwind_walker {
    struct unwind_stack result;
    uint64_t generation; /* Of the modules, when the marks were made. 0 if they are not to be used. */
    struct own_stack own;
    uintptr_t high;    /* From the present frame's SP up to here, memory is readable. */
    uintptr_t pc, fp;  /* Slots for values that are not on the stack. */
    uintptr_t full_fp; /* The same, after a full step. */
    uint32_t dropped;  /* At least so many outer frames were left out of the result. */
    bool changing;     /* The result and the marks are being rewritten. */
    struct care care;
    uint64_t frames[UNWIND_MAX_DEPTH];
    struct visit visits[WALK_LIMIT + 1]; /* From the end downwards: the caller of `visit` is `visit - 1`. */
    struct mark marks[2 * UNWIND_MAX_DEPTH + 2];
};

static inline struct visit *walker_innermost(struct unwind_walker *walker)
{
    return &walker->visits[WALK_LIMIT];
}

/* Completes `visit` and begins its caller's, whatever the rule. `trusted` has the bit of the rules whose
 * modules need no check. Returns false at the end of the stack. */
bool step_carefully(struct unwind_walker *walker, struct visit *visit, uint64_t trusted);

/* Sets `high` for a frame that may be on any stack. */
void step_onto_stack(struct unwind_walker *walker, uintptr_t sp);
