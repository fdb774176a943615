/* walk.c: walks a stack from end to end, wherever it is and whatever is on it. */
#include "preload/unwind/walker.h"

#include <sys/param.h>

enum {
    DEPTH_AFTER_CUT = UNWIND_MAX_DEPTH / 4 * 3, /* Leaves room to rejoin while a recursion goes on. */
    OUTER_VISITS = UNWIND_OUTER_FRAMES + 1,
    MOST_ELIDED_ELSEWHERE =
        16384, /* On a stack other than the thread's own, whose end cannot be remembered. */
};

static void begin(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp, uintptr_t fp,
                  const ucontext_t *context)
{
    struct visit *innermost = walker_innermost(walker);
    walker->pc = pc;
    walker->fp = fp;
    walker->care = (struct care){ .patience = context ? GATE_TRY : GATE_WAIT,
                                  .barrier = innermost + 1,
                                  .base = innermost,
                                  .context = context };
    *innermost = (struct visit){ .pc = pc, .sp = sp, .pc_slot = &walker->pc, .fp_slot = &walker->fp };
}

/* Takes the steps that need no care. Returns the first visit that they leave incomplete. */
static struct visit *follow_plain_rules(struct unwind_walker *walker, struct visit *visit, uint64_t trusted)
{
    struct rule_table table = *atomic_load_explicit(&rules_table, memory_order_acquire);
    uintptr_t pc = visit->pc, sp = visit->sp, high = walker->care.high;
    const uintptr_t *fp_slot = visit->fp_slot;
    if (sp & SP_INEXACT)
        return visit;
    while (visit > walker->visits) {
        union rule rule = rules_find_in(table, pc);
        uintptr_t base = rule.from_fp ? *fp_slot : sp, cfa = base + (uintptr_t)rule.cfa_words * WORD;
        if (!(rule.bits & trusted) || base < sp || cfa <= base || cfa > high)
            break;
        visit->frame = pc - 1 + modules[rule.module].frame_offset;
        visit->input = rule.from_fp ? USES_FP : USES_NOTHING_ELSE;
        visit--;
        visit->sp = sp = cfa;
        visit->fp_slot = fp_slot = rule.fp_words ? (const uintptr_t *)cfa - rule.fp_words : fp_slot;
        visit->pc_slot = (const uintptr_t *)cfa - (ARCH_CALL_WORDS ? ARCH_CALL_WORDS : rule.pc_words);
        visit->pc = pc = arch_strip_signature(*visit->pc_slot);
    }
    return visit;
}

/* Leaves `depth` visits: the innermost, and the OUTER_VISITS from `outermost` on. Returns the new outermost.
 */
static struct visit *elide(struct unwind_walker *walker, struct visit *outermost, uint32_t depth)
{
    struct care *care = &walker->care;
    struct visit *place = walker_innermost(walker) + 1 - depth, *inner = place + OUTER_VISITS;
    size_t distance = place - outermost;
    for (size_t i = OUTER_VISITS; i--;) {
        place[i] = outermost[i];
        __asm__(""); /* Keeps the compiler from calling memmove. */
    }
    if (care->barrier < inner)
        care->barrier = care->barrier < outermost + OUTER_VISITS ? care->barrier + distance : inner;
    if (care->base < outermost + OUTER_VISITS)
        care->base += distance;
    else if (care->base < inner)
        care->base = walker_innermost(walker); /* Too far away to be walked from. */
    care->elided += distance;
    return place;
}

static bool is_own(const struct unwind_walker *walker, const void *slot)
{
    return (uintptr_t)slot - walker->own.low < walker->own.high - walker->own.low;
}

static void remember_outer_end(struct unwind_walker *walker, const struct visit *outermost,
                               uint64_t generation)
{
    struct outer_end *end = &walker->outer_end;
    walker->has_outer_end = false;
    atomic_signal_fence(memory_order_seq_cst);
    for (size_t i = 0; i < OUTER_VISITS; i++) {
        end->visits[i] = outermost[i];
        end->fps[i] = is_own(walker, outermost[i].fp_slot) ? *outermost[i].fp_slot : 0;
    }
    end->generation = generation;
    end->truncated = walker->care.truncated;
    end->markable = walker->care.barrier - outermost;
    atomic_signal_fence(memory_order_seq_cst);
    walker->has_outer_end = true;
}

/* Whether the stack that has been walked as far as `visit` goes on to the end that is remembered. */
static bool outer_end_stands(const struct unwind_walker *walker, const struct visit *visit,
                             uint64_t generation)
{
    const struct outer_end *end = &walker->outer_end;
    if (!walker->has_outer_end || end->generation != generation || !is_own(walker, (const void *)visit->sp) ||
        !is_own(walker, (const void *)end->visits[0].sp) || visit->sp >= end->visits[OUTER_VISITS - 1].sp)
        return false;
    for (size_t i = 0; i < OUTER_VISITS; i++) {
        const struct visit *old = &end->visits[i];
        if ((is_own(walker, old->pc_slot) && arch_strip_signature(*old->pc_slot) != old->pc) ||
            (old->input != USES_NOTHING_ELSE && is_own(walker, old->fp_slot) && *old->fp_slot != end->fps[i]))
            return false;
    }
    return true;
}

static struct visit *recall_outer_end(struct unwind_walker *walker)
{
    const struct outer_end *end = &walker->outer_end;
    for (size_t i = 0; i < OUTER_VISITS; i++) {
        walker->visits[i] = end->visits[i];
        __asm__("");
    }
    walker->care.truncated = end->truncated;
    walker->care.elided++;
    if (end->markable < OUTER_VISITS || walker->care.barrier < walker->visits + OUTER_VISITS)
        walker->care.barrier = walker->visits + (end->markable < OUTER_VISITS ? end->markable : OUTER_VISITS);
    return walker->visits;
}

/* Goes on from `visit` until the stack or the array ends. Returns the outermost visit, or NULL for the
 * second. */
static struct visit *follow_from(struct unwind_walker *walker, struct visit *visit, uint64_t trusted)
{
    for (;; visit--) {
        visit = follow_plain_rules(walker, visit, trusted);
        if (visit == walker->visits)
            return NULL;
        if (!visit->pc) { /* How coroutine libraries end a stack. */
            walker->care.barrier = visit + 1;
            walker->care.truncated = walker->care.doubtful;
            return visit + 1;
        }
        if (!step_carefully(walker, visit, trusted))
            return visit;
    }
}

/* For a stack that has filled the array. */
static __attribute__((noinline)) struct visit *follow_deep(struct unwind_walker *walker, uint64_t trusted)
{
    uint64_t generation = modules_generation;
    if (outer_end_stands(walker, walker->visits, generation))
        return recall_outer_end(walker);
    struct visit *outermost = NULL;
    while (!outermost) {
        if (walker->care.elided > MOST_ELIDED_ELSEWHERE &&
            !is_own(walker, (const void *)walker->visits->sp)) {
            walker->care.truncated = true;
            return walker->visits + 1;
        }
        /* The visit that is under way moves along with the complete ones. */
        struct visit *visit = elide(walker, walker->visits + 1, UNWIND_MAX_DEPTH) - 1;
        *visit = walker->visits[0];
        outermost = follow_from(walker, visit, trusted);
    }
    remember_outer_end(walker, outermost, generation);
    return outermost;
}

static struct visit *follow(struct unwind_walker *walker, uint64_t trusted)
{
    return follow_from(walker, walker_innermost(walker), trusted) ?: follow_deep(walker, trusted);
}

static void make_marks(struct unwind_walker *walker, const struct visit *visit)
{
    struct mark *mark = walker->marks;
    struct check *check = walker_first_check(walker);
    check[1] = (struct check){ .slot = (const uintptr_t *)walker->own.high - 1 };
    for (int second_checks = 0; visit < walker->care.barrier; visit++, mark++) {
        if (visit->input == USES_FP_AND_CFA_SLOT) {
            if (second_checks++ == MAX_SECOND_CHECKS)
                break;
            const uintptr_t *slot = (const uintptr_t *)*visit->fp_slot - visit->cfa_words;
            *check-- = (struct check){ slot, *slot, mark };
        }
        if (visit->input != USES_NOTHING_ELSE)
            *check-- = (struct check){ visit->fp_slot, *visit->fp_slot, mark };
        mark_set(mark, visit);
    }
    walker_end_marks(walker, mark, check);
}

/* Makes the result, and marks too unless `generation` is 0. */
static const struct unwind_stack *finish(struct unwind_walker *walker, struct visit *outermost,
                                         uint64_t generation)
{
    uint32_t seen = walker_innermost(walker) + 1 - outermost, previous_depth = walker->result.depth;
    bool is_whole = seen <= UNWIND_MAX_DEPTH && !walker->care.elided;
    uint32_t depth = is_whole ? seen : generation ? DEPTH_AFTER_CUT : UNWIND_MAX_DEPTH;
    if (!is_whole) {
        outermost = elide(walker, outermost, depth);
        outermost[UNWIND_OUTER_FRAMES].frame = UNWIND_ELIDED;
    }
    uint32_t index = 0;
    while (index < depth && index < previous_depth && walker->frames[index] == outermost[index].frame)
        index++;
    walker_begin_change(walker, index);
    walker->result.truncated = walker->care.truncated;
    walker->least_depth =
        is_whole ? 0 : UNWIND_MAX_DEPTH + 1 - MIN(walker->care.elided, UNWIND_MAX_DEPTH / 2);
    for (; index < depth; index++)
        walker->frames[index] = outermost[index].frame;
    if (generation)
        make_marks(walker, outermost);
    return walker_end_change(walker, depth, generation);
}

const struct unwind_stack *walk_afresh(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    uint64_t generation = modules_generation;
    bool unloading = modules_are_unloading(), own = own_stack_reaches(&walker->own, sp);
    begin(walker, pc, sp, fp, NULL);
    walker->care.high = own ? walker->own.high : page_start(sp - 1) + PAGE; /* The hook's frame ends at SP. */
    struct visit *outermost = follow(walker, unloading ? RULE_LASTING : RULE_PLAIN);
    bool markable = own && !unloading && walker->care.high == walker->own.high;
    return finish(walker, outermost, markable ? generation : 0);
}

/* Samples are too far apart for marks to pay, and can afford to check each module that dlopen() loaded. */
const struct unwind_stack *unwind_from_signal(struct unwind_walker *walker, const ucontext_t *context)
{
    uintptr_t sp = *arch_register(context, ARCH_SP);
    begin(walker, *arch_register(context, ARCH_PC) + 1, sp, *arch_register(context, ARCH_FP), context);
    step_onto_stack(walker, sp);
    return finish(walker, follow(walker, RULE_LASTING), 0);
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
