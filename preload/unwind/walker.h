/* walker.h: the state of a walk. rejoin.c walks the usual stack of a hook, walk.c any stack from end to end,
 * and step.c takes the unusual steps for it. */
#pragma once

#include "preload/unwind/lock.h"
#include "preload/unwind/memory.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/shortcut.h"

#pragma GCC visibility push(hidden)

/* A walk goes a little past the limit, to see how far a stack must shrink before it fits again. */
enum { WALK_LIMIT = UNWIND_MAX_DEPTH + UNWIND_MAX_DEPTH / 4 };

/* One for each frame, and a second for some. */
enum { MAX_SECOND_CHECKS = 64, MAX_CHECKS = UNWIND_MAX_DEPTH + MAX_SECOND_CHECKS };

/* What the step from a frame depends on, besides its PC and SP. */
enum step_input { USES_NOTHING_ELSE, USES_FP, USES_FP_AND_CFA_SLOT };

/* A frame of the walk under way. */
struct frame {
    uintptr_t pc; /* One past the instruction: a return address, or an interrupted PC plus one. */
    uintptr_t sp;
    uint64_t id;                        /* As in `struct unwind_stack`. */
    const uintptr_t *pc_slot, *fp_slot; /* Where its PC and FP were found. */
    enum step_input input;
    uint32_t cfa_words; /* How far below FP the CFA's slot is. */
};

/* A frame of the previous result. Its slot is in the thread's own stack, or in the walker. */
struct cached_frame {
    const uintptr_t *pc_slot;
    uintptr_t pc;
    uintptr_t sp[!ARCH_CALL_WORDS]; /* Otherwise SP follows from the slot. */
};

/* Another word that the step from a cached frame depends on. */
struct check {
    const uintptr_t *slot;
    uintptr_t value;
    const struct cached_frame *cached;
};

/* What only the slow steps need. */
struct slow_path {
    enum unwind_lock_mode lock_mode;
    bool is_guess;                /* A step was guessed, so what follows may be no frame at all. */
    uint32_t elided;              /* At least so many frames were left out of the middle. */
    bool truncated;               /* Set by the step that ends the walk. */
    bool is_interrupted;          /* It has passed a signal's frame. */
    const struct frame *barrier;  /* The outermost frame whose step cached frames cannot vouch for. */
    const struct frame *base;     /* From this frame on, each step had a table. */
    const ucontext_t *context;    /* All registers of `base`, if a signal interrupted it. */
    const struct module *checked; /* Found to be current in this walk. */
    uintptr_t high;               /* From the present frame's SP up to here, memory is readable. */
    uintptr_t full_fp;            /* The slot for FP after a full step. */
};

/* The outer end of the latest stack that was too deep. While it stands, no walk need go through the middle.
 */
struct outer_end {
    uint64_t generation; /* Of the modules. 0: there is none. */
    bool truncated;
    uint32_t cacheable;                           /* How many frames come before the barrier. */
    struct frame walked[UNWIND_OUTER_FRAMES + 1]; /* Outermost first. The last is elided. */
    uintptr_t fps[UNWIND_OUTER_FRAMES + 1];
};

/* The arrays grow away from two points, so that a shallow stack touches little memory. */
struct unwind_walker {
    struct frame walked[WALK_LIMIT + 1]; /* From the end downwards: the caller of `frame` is `frame - 1`. */
    struct unwind_stack result;
    uint64_t generation; /* Of the modules, when the cached frames were made. 0 if they are not to be used. */
    const struct frame *outermost; /* Of the result, in `walked`. NULL: the cached frames have it all. */
    uint32_t least_depth;          /* With fewer frames, those that were cut off may fit again. */
    bool has_outer_end;
    uint32_t warm_up;     /* Walks so far, up to SHORTCUT_WARM_UP. */
    uintptr_t pc, sp, fp; /* Of the innermost frame. They serve as its slots. */
    struct own_stack own;
    struct slow_path slow;
    uint64_t frames[UNWIND_MAX_DEPTH];
    struct check checks[MAX_CHECKS + 2];             /* From the end downwards, outermost first. */
    struct cached_frame cache[UNWIND_MAX_DEPTH + 1]; /* In the order of `frames`. */
    _Alignas(64) struct shortcut shortcuts[1 << SHORTCUT_BITS];
    struct outer_end outer_end;
};

static inline struct frame *walker_innermost(struct unwind_walker *walker)
{
    return &walker->walked[WALK_LIMIT];
}

/* The one before it, at the end of the array, is there only to be read. */
static inline struct check *walker_first_check(struct unwind_walker *walker)
{
    return &walker->checks[MAX_CHECKS];
}

static inline void cached_set(struct cached_frame *cached, const struct frame *frame)
{
    cached->pc_slot = ARCH_CALL_WORDS ? (const uintptr_t *)frame->sp - ARCH_CALL_WORDS : frame->pc_slot;
    cached->pc = frame->pc;
    memcpy(cached->sp, &frame->sp, sizeof cached->sp);
}

static inline uintptr_t cached_sp(const struct cached_frame *cached)
{
    uintptr_t sp = (uintptr_t)(cached->pc_slot + ARCH_CALL_WORDS);
    memcpy(&sp, cached->sp, sizeof cached->sp);
    return sp;
}

/* A signal handler of the program's may jump out of a walk. The next one then trusts no cached frame. */
static inline void walker_begin_change(struct unwind_walker *walker, uint32_t kept)
{
    walker->generation = 0;
    walker->outermost = NULL;
    walker->result.depth = walker->result.kept = kept;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline const struct unwind_stack *walker_end_change(struct unwind_walker *walker, uint32_t depth,
                                                           uint64_t generation)
{
    atomic_signal_fence(memory_order_seq_cst);
    walker->result.depth = depth;
    walker->generation = generation;
    return &walker->result;
}

/* Ends the cached frames with one that never holds, and the checks with one that is never reached. */
static inline void walker_end_cache(struct unwind_walker *walker, struct cached_frame *cached,
                                    struct check *check)
{
    cached->pc_slot = &walker->pc;
    cached->pc = 0;
    check->cached = (const struct cached_frame *)UINTPTR_MAX;
}

/* unwind_from_caller(), without use of the cached frames. Makes new ones. */
const struct unwind_stack *walk_afresh(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp,
                                       uintptr_t fp);

/* Completes `frame` and begins its caller's, whatever the rule. `trusted` has the bit of the rules whose
 * modules need no check. Returns false at the end of the stack. */
bool step_slowly(struct unwind_walker *walker, struct frame *frame, uint64_t trusted);

/* Sets `slow.high` for a frame that may be on any stack. */
void step_onto_stack(struct unwind_walker *walker, uintptr_t sp);

#pragma GCC visibility pop
