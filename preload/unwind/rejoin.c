/* rejoin.c: the hot path. Finds how much of the walker's previous stack still stands, and walks only from the
 * hook down to there. Whatever is unusual goes to walk_afresh(). */
#include "preload/unwind/walker.h"

/* The innermost frame that the previous walk would pass in the same way, and the first check after its own.
 * The mark is the one before the first if nothing stands. */
struct junction {
    struct mark *mark;
    struct check *check;
};

/* These loads are safe whatever became of the frames, and do not wait for each other. */
ALWAYS_INLINE struct junction find_junction(struct unwind_walker *walker)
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

ALWAYS_INLINE void move_outwards(struct junction *junction)
{
    while (junction->check[1].mark == junction->mark)
        junction->check++;
    junction->mark--;
}

/* Whether new frames that end at the junction's SP, with its PC and FP in these slots, lead into it.
 * If so, they become the slots to check. */
ALWAYS_INLINE bool enter_junction(const struct unwind_walker *walker, struct junction junction,
                                  const uintptr_t *pc_slot, const uintptr_t *fp_slot)
{
    if (arch_strip_signature(*pc_slot) != junction.mark->pc)
        return false;
    /* The last check may be of an FP that was still in its register here, and was found in a frame that has
     * gone. */
    struct check *last = junction.check + 1;
    uintptr_t sp = mark_sp(junction.mark);
    if ((uintptr_t)last->slot - sp >= walker->own.high - sp) {
        if (*fp_slot != last->value)
            return false;
        last->slot = fp_slot;
    }
    if (!ARCH_CALL_WORDS)
        junction.mark->pc_slot = pc_slot;
    return true;
}

ALWAYS_INLINE bool depth_suits(const struct unwind_walker *walker, uint32_t depth)
{
    return likely(depth <= UNWIND_MAX_DEPTH && depth >= walker->least_depth);
}

/* Appends a frame after `end`. Its FP slot is NULL unless its step depends on FP. */
ALWAYS_INLINE void append(struct junction *end, uint64_t *frame, const struct visit *visit)
{
    *frame = visit->frame;
    mark_set(++end->mark, visit);
    if (visit->fp_slot)
        *end->check-- = (struct check){ visit->fp_slot, *visit->fp_slot, end->mark };
}

static uint16_t place_of(const struct unwind_walker *walker, const uintptr_t *slot)
{
    return slot == &walker->pc || slot == &walker->fp ? PLACE_IN_WALKER
                                                      : slot - (const uintptr_t *)walker->sp;
}

/* `visit` is the junction's. */
static void remember_shortcut(struct unwind_walker *walker, struct shortcut *shortcut,
                              const struct visit *visit)
{
    size_t count = walker_innermost(walker) - visit;
    if (count > SHORTCUT_HOPS || (visit->sp - walker->sp) / WORD >= PLACE_LIMIT || visit->sp % WORD)
        return;
    shortcut->generation = 0;
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->count = count;
    shortcut->sp = place_of(walker, (const uintptr_t *)visit->sp);
    shortcut->pc_slot = place_of(walker, visit->pc_slot);
    shortcut->fp_slot = place_of(walker, visit->fp_slot);
    for (struct hop *hop = shortcut->hops; visit++ < walker_innermost(walker); hop++) {
        *hop = (struct hop){ .pc = visit->pc,
                             .frame = visit->frame,
                             .sp = place_of(walker, (const uintptr_t *)visit->sp),
                             .pc_slot = ARCH_CALL_WORDS ? 0 : place_of(walker, visit->pc_slot),
                             .fp = visit->fp_slot ? place_of(walker, (const uintptr_t *)*visit->fp_slot) : 0,
                             .fp_slot = visit->fp_slot ? place_of(walker, visit->fp_slot) : PLACE_UNUSED };
    }
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->generation = walker->generation;
}

/* Takes one step by a plain rule, and leaves what append() needs in `visit`. */
ALWAYS_INLINE bool step(const struct unwind_walker *walker, struct rule_table table, struct visit *now,
                        struct visit *visit)
{
    uintptr_t pc = arch_strip_signature(*now->pc_slot);
    union rule rule = rules_find_in(table, pc);
    visit->pc = pc;
    visit->sp = now->sp;
    visit->frame = pc - 1 + modules[rule.module].frame_offset;
    visit->fp_slot = NULL;
    if (!ARCH_CALL_WORDS)
        visit->pc_slot = now->pc_slot;
    if (unlikely(!rule.plain))
        return false;
    if (rule.from_fp) {
        if (unlikely(*now->fp_slot - now->sp >= walker->own.high - now->sp))
            return false;
        visit->fp_slot = now->fp_slot;
        now->sp = *now->fp_slot;
    }
    now->sp += (uintptr_t)rule.cfa_words * WORD;
    now->pc_slot = (const uintptr_t *)now->sp - (ARCH_CALL_WORDS ? ARCH_CALL_WORDS : rule.pc_words);
    if (rule.fp_words)
        now->fp_slot = (const uintptr_t *)now->sp - rule.fp_words;
    return true;
}

/* Returns the visit of the junction, which may have had to move outwards, or NULL. */
ALWAYS_INLINE const struct visit *walk_to(struct unwind_walker *walker, struct junction *junction)
{
    struct rule_table table = *atomic_load_explicit(&rules_table, memory_order_acquire);
    struct visit now = { .sp = walker->sp, .pc_slot = &walker->pc, .fp_slot = &walker->fp };
    for (struct visit *visit = walker_innermost(walker); junction->mark >= walker->marks;
         move_outwards(junction)) {
        /* The junction's SP bounds each read, so a wrong table cannot lead off the stack. */
        uintptr_t goal = mark_sp(junction->mark);
        for (; now.sp < goal; visit--)
            if (unlikely(visit == walker->visits || !step(walker, table, &now, visit)))
                return NULL;
        if (now.sp == goal && enter_junction(walker, *junction, now.pc_slot, now.fp_slot)) {
            visit->sp = now.sp;
            visit->pc_slot = now.pc_slot;
            visit->fp_slot = now.fp_slot;
            return visit;
        }
    }
    return NULL;
}

__attribute__((noinline)) static const struct unwind_stack *
rejoin_by_walking(struct unwind_walker *walker, struct junction junction, struct shortcut *shortcut)
{
    const struct mark *expected = junction.mark;
    const struct visit *visit = walk_to(walker, &junction);
    uint32_t kept = junction.mark + 1 - walker->marks;
    if (!visit || !depth_suits(walker, kept + (walker_innermost(walker) - visit)))
        return walk_afresh(walker, walker->pc, walker->sp, walker->fp);
    if (shortcut && junction.mark == expected)
        remember_shortcut(walker, shortcut, visit);

    uint64_t generation = walker->generation, *frame = walker->frames + kept;
    walker_begin_change(walker, kept);
    while (visit++ < walker_innermost(walker))
        append(&junction, frame++, visit);
    walker_end_marks(walker, junction.mark + 1, junction.check);
    return walker_end_change(walker, frame - walker->frames, generation);
}

ALWAYS_INLINE const uintptr_t *slot_at(const uintptr_t *sp, uint16_t place, const uintptr_t *in_walker)
{
    return place == PLACE_IN_WALKER ? in_walker : sp + place;
}

/* Appends the shortcut's frames for as long as the stack confirms them. Returns whether it confirms all. */
ALWAYS_INLINE bool follow_shortcut(struct unwind_walker *walker, const struct shortcut *shortcut,
                                   const uintptr_t *sp, struct junction *end, uint64_t *frame)
{
    for (const struct hop *hop = shortcut->hops; hop < shortcut->hops + shortcut->count; hop++) {
        struct visit visit = { .pc = hop->pc, .sp = (uintptr_t)(sp + hop->sp), .frame = hop->frame };
        visit.pc_slot =
            ARCH_CALL_WORDS ? sp + hop->sp - ARCH_CALL_WORDS : slot_at(sp, hop->pc_slot, &walker->pc);
        if (unlikely(arch_strip_signature(*visit.pc_slot) != visit.pc))
            return false;
        if (hop->fp_slot != PLACE_UNUSED) {
            visit.fp_slot = slot_at(sp, hop->fp_slot, &walker->fp);
            if (unlikely(*visit.fp_slot != (uintptr_t)(sp + hop->fp)))
                return false;
        }
        append(end, frame++, &visit);
    }
    return true;
}

/* By the two ends of the new frames: the hook's caller, and the word where the old stack first differs. */
ALWAYS_INLINE struct shortcut *shortcut_for(struct unwind_walker *walker, uintptr_t pc, uintptr_t distance,
                                            const struct mark *junction)
{
    uint64_t key = pc + (distance << 20) + (*junction[1].pc_slot << 8);
    return &walker->shortcuts[key * 0x9e3779b97f4a7c15 >> (64 - SHORTCUT_BITS)];
}

const struct unwind_stack *unwind_from_caller(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp,
                                              uintptr_t fp)
{
    uint64_t generation = atomic_load_explicit(&modules_generation, memory_order_acquire);
    if (unlikely(walker->generation != generation || sp < walker->own.low))
        return walk_afresh(walker, pc, sp, fp);

    walker->pc = pc;
    walker->sp = sp;
    walker->fp = fp;
    struct junction junction = find_junction(walker), end = junction;
    if (unlikely(walker->warm_up < SHORTCUT_WARM_UP)) {
        walker->warm_up++;
        return rejoin_by_walking(walker, junction, NULL);
    }
    if (unlikely(junction.mark < walker->marks || mark_sp(junction.mark) < sp))
        return rejoin_by_walking(walker, junction, NULL);

    uintptr_t distance = mark_sp(junction.mark) - sp;
    struct shortcut *shortcut = shortcut_for(walker, pc, distance, junction.mark);
    uint32_t kept = junction.mark + 1 - walker->marks, depth = kept + shortcut->count;
    if (unlikely(shortcut->generation != generation || (uintptr_t)shortcut->sp * WORD != distance ||
                 !depth_suits(walker, depth)))
        return rejoin_by_walking(walker, junction, shortcut);

    const uintptr_t *words = (const uintptr_t *)sp;
    walker_begin_change(walker, kept);
    if (unlikely(!follow_shortcut(walker, shortcut, words, &end, walker->frames + kept) ||
                 !enter_junction(walker, junction, slot_at(words, shortcut->pc_slot, &walker->pc),
                                 slot_at(words, shortcut->fp_slot, &walker->fp)))) {
        walker_end_marks(walker, junction.mark + 1, junction.check);
        walker_end_change(walker, kept, generation);
        return rejoin_by_walking(walker, junction, shortcut);
    }
    walker_end_marks(walker, end.mark + 1, end.check);
    return walker_end_change(walker, depth, generation);
}
