/* walk.c: walks a stack from end to end, wherever it is and whatever is on it. */
#include "preload/unwind/walker.h"

#include <sys/param.h>

enum {
    DEPTH_AFTER_CUT = UNWIND_MAX_DEPTH / 4 * 3, /* Leaves room to rejoin while a recursion goes on. */
    OUTER_KEPT = UNWIND_OUTER_FRAMES + 1,
    MOST_ELIDED_ELSEWHERE =
        16384, /* On a stack other than the thread's own, whose end cannot be remembered. */
};

static void begin(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp, uintptr_t fp,
                  const ucontext_t *context)
{
    struct frame *innermost = walker_innermost(walker);
    walker->pc = pc;
    walker->sp = sp;
    walker->fp = fp;
    walker->slow = (struct slow_path){ .lock_mode = context ? UNWIND_TRY : UNWIND_WAIT,
                                       .is_interrupted = context,
                                       .barrier = innermost + 1,
                                       .base = innermost,
                                       .context = context };
    *innermost = (struct frame){ .pc = pc, .sp = sp, .pc_slot = &walker->pc, .fp_slot = &walker->fp };
}

/* Takes the quick steps. Returns the first frame that they leave incomplete. */
static struct frame *follow_plain_rules(struct unwind_walker *walker, struct frame *frame, uint64_t trusted)
{
    struct rule_table table = *atomic_load_explicit(&rules_table, memory_order_acquire);
    uintptr_t pc = frame->pc, sp = frame->sp, high = walker->slow.high;
    const uintptr_t *fp_slot = frame->fp_slot;
    if (sp & SP_INEXACT)
        return frame;
    while (frame > walker->walked) {
        union rule rule = rules_find_in(table, pc);
        uintptr_t base = rule.from_fp ? *fp_slot : sp, cfa = base + (uintptr_t)rule.cfa_words * WORD;
        if (!(rule.bits & trusted) || base < sp || cfa <= base || cfa > high)
            break;
        frame->id = pc - 1 + modules[rule.module].frame_offset;
        frame->input = rule.from_fp ? USES_FP : USES_NOTHING_ELSE;
        frame--;
        frame->sp = sp = cfa;
        frame->fp_slot = fp_slot = rule.fp_words ? (const uintptr_t *)cfa - rule.fp_words : fp_slot;
        frame->pc_slot = (const uintptr_t *)cfa - (ARCH_CALL_WORDS ? ARCH_CALL_WORDS : rule.pc_words);
        frame->pc = pc = arch_strip_signature(*frame->pc_slot);
    }
    return frame;
}

/* Leaves `depth` frames: the innermost, and the OUTER_KEPT from `outermost` on. Returns the new outermost.
 */
static struct frame *elide(struct unwind_walker *walker, struct frame *outermost, uint32_t depth)
{
    struct slow_path *slow = &walker->slow;
    struct frame *place = walker_innermost(walker) + 1 - depth, *inner = place + OUTER_KEPT;
    size_t distance = place - outermost;
    for (size_t i = OUTER_KEPT; i--;) {
        place[i] = outermost[i];
        __asm__(""); /* Keeps the compiler from calling memmove. */
    }
    if (slow->barrier < inner)
        slow->barrier = slow->barrier < outermost + OUTER_KEPT ? slow->barrier + distance : inner;
    if (slow->base < outermost + OUTER_KEPT)
        slow->base += distance;
    else if (slow->base < inner)
        slow->base = walker_innermost(walker); /* Too far away to be walked from. */
    slow->elided += distance;
    return place;
}

static bool is_own(const struct unwind_walker *walker, const void *slot)
{
    return (uintptr_t)slot - walker->own.low < walker->own.high - walker->own.low;
}

static void remember_outer_end(struct unwind_walker *walker, const struct frame *outermost,
                               uint64_t generation)
{
    struct outer_end *end = &walker->outer_end;
    walker->has_outer_end = false;
    atomic_signal_fence(memory_order_seq_cst);
    for (size_t i = 0; i < OUTER_KEPT; i++) {
        end->walked[i] = outermost[i];
        end->fps[i] = is_own(walker, outermost[i].fp_slot) ? *outermost[i].fp_slot : 0;
    }
    end->generation = generation;
    end->truncated = walker->slow.truncated;
    end->cacheable = walker->slow.barrier - outermost;
    atomic_signal_fence(memory_order_seq_cst);
    walker->has_outer_end = true;
}

/* Whether the stack that has been walked as far as `frame` goes on to the end that is remembered. */
static bool outer_end_stands(const struct unwind_walker *walker, const struct frame *frame,
                             uint64_t generation)
{
    const struct outer_end *end = &walker->outer_end;
    if (!walker->has_outer_end || end->generation != generation || !is_own(walker, (const void *)frame->sp) ||
        !is_own(walker, (const void *)end->walked[0].sp) || frame->sp >= end->walked[OUTER_KEPT - 1].sp)
        return false;
    for (size_t i = 0; i < OUTER_KEPT; i++) {
        const struct frame *old = &end->walked[i];
        if ((is_own(walker, old->pc_slot) && arch_strip_signature(*old->pc_slot) != old->pc) ||
            (old->input != USES_NOTHING_ELSE && is_own(walker, old->fp_slot) && *old->fp_slot != end->fps[i]))
            return false;
    }
    return true;
}

static struct frame *recall_outer_end(struct unwind_walker *walker)
{
    const struct outer_end *end = &walker->outer_end;
    for (size_t i = 0; i < OUTER_KEPT; i++) {
        walker->walked[i] = end->walked[i];
        __asm__("");
    }
    walker->slow.truncated = end->truncated;
    walker->slow.elided++;
    if (end->cacheable < OUTER_KEPT || walker->slow.barrier < walker->walked + OUTER_KEPT)
        walker->slow.barrier = walker->walked + (end->cacheable < OUTER_KEPT ? end->cacheable : OUTER_KEPT);
    return walker->walked;
}

/* Goes on from `frame` until the stack or the array ends. Returns the outermost frame, or NULL for the
 * second. */
static struct frame *follow_from(struct unwind_walker *walker, struct frame *frame, uint64_t trusted)
{
    for (;; frame--) {
        frame = follow_plain_rules(walker, frame, trusted);
        if (frame == walker->walked)
            return NULL;
        if (!frame->pc) { /* How coroutine libraries end a stack. */
            walker->slow.barrier = frame + 1;
            walker->slow.truncated = walker->slow.is_guess;
            return frame + 1;
        }
        if (!step_slowly(walker, frame, trusted))
            return frame;
    }
}

/* For a stack that has filled the array. */
static __attribute__((noinline)) struct frame *follow_deep(struct unwind_walker *walker, uint64_t trusted)
{
    uint64_t generation = modules_generation;
    if (outer_end_stands(walker, walker->walked, generation))
        return recall_outer_end(walker);
    struct frame *outermost = NULL;
    while (!outermost) {
        if (walker->slow.elided > MOST_ELIDED_ELSEWHERE &&
            !is_own(walker, (const void *)walker->walked->sp)) {
            walker->slow.truncated = true;
            return walker->walked + 1;
        }
        /* The frame that is under way moves along with the complete ones. */
        struct frame *frame = elide(walker, walker->walked + 1, UNWIND_MAX_DEPTH) - 1;
        *frame = walker->walked[0];
        outermost = follow_from(walker, frame, trusted);
    }
    remember_outer_end(walker, outermost, generation);
    return outermost;
}

static struct frame *follow(struct unwind_walker *walker, uint64_t trusted)
{
    return follow_from(walker, walker_innermost(walker), trusted) ?: follow_deep(walker, trusted);
}

static void fill_cache(struct unwind_walker *walker, const struct frame *frame)
{
    struct cached_frame *cached = walker->cache;
    struct check *check = walker_first_check(walker);
    check[1] = (struct check){ .slot = (const uintptr_t *)walker->own.high - 1 };
    for (int second_checks = 0; frame < walker->slow.barrier; frame++, cached++) {
        if (frame->input == USES_FP_AND_CFA_SLOT) {
            if (second_checks++ == MAX_SECOND_CHECKS)
                break;
            const uintptr_t *slot = (const uintptr_t *)*frame->fp_slot - frame->cfa_words;
            *check-- = (struct check){ slot, *slot, cached };
        }
        if (frame->input != USES_NOTHING_ELSE)
            *check-- = (struct check){ frame->fp_slot, *frame->fp_slot, cached };
        cached_set(cached, frame);
    }
    walker_end_cache(walker, cached, check);
}

/* Makes the result, and cached frames too unless `generation` is 0. */
static const struct unwind_stack *finish(struct unwind_walker *walker, struct frame *outermost,
                                         uint64_t generation)
{
    uint32_t seen = walker_innermost(walker) + 1 - outermost, previous_depth = walker->result.depth;
    bool is_whole = seen <= UNWIND_MAX_DEPTH && !walker->slow.elided;
    uint32_t depth = is_whole ? seen : generation ? DEPTH_AFTER_CUT : UNWIND_MAX_DEPTH;
    if (!is_whole) {
        outermost = elide(walker, outermost, depth);
        outermost[UNWIND_OUTER_FRAMES].id = UNWIND_ELIDED;
    }
    uint32_t index = 0;
    while (index < depth && index < previous_depth && walker->frames[index] == outermost[index].id)
        index++;
    walker_begin_change(walker, index);
    walker->outermost = outermost;
    walker->result.truncated = walker->slow.truncated;
    walker->least_depth =
        is_whole ? 0 : UNWIND_MAX_DEPTH + 1 - MIN(walker->slow.elided, UNWIND_MAX_DEPTH / 2);
    for (; index < depth; index++)
        walker->frames[index] = outermost[index].id;
    if (generation)
        fill_cache(walker, outermost);
    return walker_end_change(walker, depth, generation);
}

const struct unwind_stack *walk_afresh(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    uint64_t generation = modules_generation;
    bool unloading = modules_are_unloading(), own = own_stack_reaches(&walker->own, sp);
    begin(walker, pc, sp, fp, NULL);
    walker->slow.high = own ? walker->own.high : page_start(sp - 1) + PAGE; /* The hook's frame ends at SP. */
    struct frame *outermost = follow(walker, unloading ? RULE_PERMANENT : RULE_PLAIN);
    bool cacheable = own && !unloading && walker->slow.high == walker->own.high;
    return finish(walker, outermost, cacheable ? generation : 0);
}

/* Samples are too far apart for cached frames to pay, and can afford to check each module that dlopen()
 * loaded. */
const struct unwind_stack *unwind_from_signal(struct unwind_walker *walker, const ucontext_t *context)
{
    uintptr_t sp = *arch_register(context, ARCH_SP);
    begin(walker, *arch_register(context, ARCH_PC) + 1, sp, *arch_register(context, ARCH_FP), context);
    step_onto_stack(walker, sp);
    return finish(walker, follow(walker, RULE_PERMANENT), 0);
}

uint32_t unwind_find_frame(const void *any, uint32_t index, uintptr_t address)
{
    const struct unwind_walker *walker = any;
    while (index < walker->result.depth &&
           (walker->outermost ? walker->outermost[index].sp : cached_sp(&walker->cache[index])) > address)
        index++;
    return index;
}

/* No cached frame comes after a signal's. */
bool unwind_is_interrupted(const struct unwind_walker *walker)
{
    return walker->outermost && walker->slow.is_interrupted;
}

size_t unwind_walker_bytes(void)
{
    return sizeof(struct unwind_walker);
}

void unwind_walker_reset(struct unwind_walker *walker)
{
    walker->result = (struct unwind_stack){ .frames = walker->frames };
    walker->generation = walker->warm_up = walker->has_outer_end = 0;
    own_stack_init(&walker->own);
}
