/* rejoin.c: the hot path. Finds how much of the walker's previous stack still stands, and walks only from the
 * hook down to there. Whatever is unusual goes to walk_afresh(). */
#include "preload/unwind/walker.h"

#define unlikely(condition) __builtin_expect(!!(condition), false)

/* The innermost frame that the previous walk would pass in the same way, and the first check after its own.
 */
struct junction {
    struct mark *mark;
    struct check *check;
};

/* These loads are safe whatever became of the frames, and do not wait for each other. The mark is the one
 * before the first if nothing stands. */
static inline struct junction find_junction(struct unwind_walker *walker)
{
    struct mark *mark = walker->marks;
#pragma GCC unroll 4
    while (arch_strip_signature(*mark->pc_slot) == mark->pc)
        mark++;
    struct check *check = walker_first_check(walker);
    for (; check->mark < mark; check--) {
        if (unlikely(*check->slot != check->value)) {
            mark = (struct mark *)check->mark;
            check += check[1].mark == mark;
            break;
        }
    }
    return (struct junction){ mark - 1, check };
}

static inline void move_outwards(struct junction *junction)
{
    while (junction->check[1].mark == junction->mark)
        junction->check++;
    junction->mark--;
}

/* The last check may be of an FP that was still in its register at the junction, and so was found in a frame
 * that has gone. The new frames must give the same value, and it is checked in their slot from now on. */
static inline bool carry_fp(const struct unwind_walker *walker, struct check *last, uintptr_t sp,
                            const uintptr_t *fp_slot)
{
    if ((uintptr_t)last->slot - sp < walker->own.high - sp)
        return true;
    if (*fp_slot != last->value)
        return false;
    last->slot = fp_slot;
    return true;
}

/* Puts the frames from `visit` inwards after the junction. */
static inline const struct unwind_stack *attach(struct unwind_walker *walker, struct junction junction,
                                                const struct visit *visit, uint32_t depth)
{
    uint64_t generation = walker->generation;
    struct mark *mark = junction.mark + 1;
    struct check *check = junction.check;
    walker_begin_change(walker);
    walker->result.kept = mark - walker->marks;
    for (uint64_t *frame = walker->frames + (mark - walker->marks); visit <= walker_innermost(walker);
         visit++) {
        *frame++ = visit->frame;
        if (visit->fp_slot)
            *check-- = (struct check){ visit->fp_slot, *visit->fp_slot, mark };
        mark_set(mark++, visit);
    }
    walker_end_marks(walker, mark, check);
    return walker_end_change(walker, depth, generation);
}

const struct unwind_stack *unwind_from_caller(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp,
                                              uintptr_t fp)
{
    if (unlikely(walker->generation != atomic_load_explicit(&modules_generation, memory_order_acquire) ||
                 sp < walker->own.low))
        return walk_afresh(walker, pc, sp, fp);

    struct visit *visit = walker_innermost(walker);
    walker->pc = pc;
    walker->fp = fp;
    walker->sp = sp;
    const uintptr_t *pc_slot = &walker->pc, *fp_slot = &walker->fp;
    struct rule_table table = *atomic_load_explicit(&rules_table, memory_order_acquire);
    struct junction junction = find_junction(walker);
    for (;; move_outwards(&junction)) {
        if (unlikely(junction.mark < walker->marks))
            goto afresh;
        /* The junction's SP bounds each read, so a wrong table cannot lead off the stack. */
        for (uintptr_t goal = mark_sp(junction.mark); sp < goal; visit--) {
            pc = arch_strip_signature(*pc_slot);
            union rule rule = rules_find_in(table, pc);
            visit->pc = pc;
            visit->sp = sp;
            if (!ARCH_CALL_WORDS)
                visit->pc_slot = pc_slot;
            visit->frame = pc - 1 + modules[rule.module].frame_offset;
            visit->fp_slot = NULL; /* Here, only if the step uses it. */
            if (unlikely(!rule.plain || visit == walker->visits))
                goto afresh;
            if (rule.from_fp) {
                if (unlikely(*fp_slot - sp >= walker->own.high - sp))
                    goto afresh;
                visit->fp_slot = fp_slot;
                sp = *fp_slot;
            }
            sp += (uintptr_t)rule.cfa_words * WORD;
            pc_slot = (const uintptr_t *)sp - (ARCH_CALL_WORDS ? ARCH_CALL_WORDS : rule.pc_words);
            fp_slot = rule.fp_words ? (const uintptr_t *)sp - rule.fp_words : fp_slot;
        }
        if (sp == mark_sp(junction.mark) && arch_strip_signature(*pc_slot) == junction.mark->pc &&
            carry_fp(walker, junction.check + 1, sp, fp_slot))
            break;
    }
    if (!ARCH_CALL_WORDS)
        junction.mark->pc_slot = pc_slot; /* Another callee may keep it elsewhere. */
    uint32_t depth = junction.mark + 1 - walker->marks + (walker_innermost(walker) - visit);
    if (unlikely(depth > UNWIND_MAX_DEPTH || depth < walker->least_depth))
        goto afresh;
    return attach(walker, junction, visit + 1, depth);

afresh:
    return walk_afresh(walker, walker->pc, walker->sp, walker->fp);
}
