/* rejoin.c: the hot path. Finds how much of the walker's previous stack still stands, and walks only from the
 * hook down to there. Whatever is unusual goes to walk_afresh(). */
#include "preload/unwind/walker.h"

/* The innermost frame that the previous walk would pass in the same way, and the first check after its own.
 * The cached frame is the one before the first if nothing stands. */
struct join_point {
    struct cached_frame *cached;
    struct check *check;
};

/* These loads are safe whatever became of the frames, and do not wait for each other. */
ALWAYS_INLINE struct join_point find_join_point(struct unwind_walker *walker)
{
    struct cached_frame *cached = walker->cache;
#pragma GCC unroll 4
    while (arch_strip_signature(*cached->pc_slot) == cached->pc)
        cached++;
    struct check *check = walker_first_check(walker);
    for (; check->cached < cached; check--) {
        if (unlikely(*check->slot != check->value)) {
            cached = (struct cached_frame *)check->cached;
            check += check[1].cached == cached;
            break;
        }
    }
    return (struct join_point){ cached - 1, check };
}

ALWAYS_INLINE void move_outwards(struct join_point *join)
{
    while (join->check[1].cached == join->cached)
        join->check++;
    join->cached--;
}

/* Whether new frames that end at the join point's SP, with its PC and FP in these slots, lead into it.
 * If so, they become the slots to check. */
ALWAYS_INLINE bool enter_join_point(const struct unwind_walker *walker, struct join_point join,
                                    const uintptr_t *pc_slot, const uintptr_t *fp_slot)
{
    if (arch_strip_signature(*pc_slot) != join.cached->pc)
        return false;
    /* The last check may be of an FP that was still in its register here, and was found in a frame that has
     * gone. */
    struct check *last = join.check + 1;
    uintptr_t sp = cached_sp(join.cached);
    if ((uintptr_t)last->slot - sp >= walker->own.high - sp) {
        if (*fp_slot != last->value)
            return false;
        last->slot = fp_slot;
    }
    if (!ARCH_CALL_WORDS)
        join.cached->pc_slot = pc_slot;
    return true;
}

ALWAYS_INLINE bool depth_suits(const struct unwind_walker *walker, uint32_t depth)
{
    return likely(depth <= UNWIND_MAX_DEPTH && depth >= walker->least_depth);
}

/* Appends a frame after `end`. Its FP slot is NULL unless its step depends on FP. */
ALWAYS_INLINE void append(struct join_point *end, uint64_t *id, const struct frame *frame)
{
    *id = frame->id;
    cached_set(++end->cached, frame);
    if (frame->fp_slot)
        *end->check-- = (struct check){ frame->fp_slot, *frame->fp_slot, end->cached };
}

static uint16_t place_of(const struct unwind_walker *walker, const uintptr_t *slot)
{
    return slot == &walker->pc || slot == &walker->fp ? PLACE_IN_WALKER
                                                      : slot - (const uintptr_t *)walker->sp;
}

/* `frame` is the join point's. */
static void remember_shortcut(struct unwind_walker *walker, struct shortcut *shortcut,
                              const struct frame *frame)
{
    size_t count = walker_innermost(walker) - frame;
    if (count > SHORTCUT_HOPS || (frame->sp - walker->sp) / WORD >= PLACE_LIMIT || frame->sp % WORD)
        return;
    shortcut->generation = 0;
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->count = count;
    shortcut->sp = place_of(walker, (const uintptr_t *)frame->sp);
    shortcut->pc_slot = place_of(walker, frame->pc_slot);
    shortcut->fp_slot = place_of(walker, frame->fp_slot);
    for (struct hop *hop = shortcut->hops; frame++ < walker_innermost(walker); hop++) {
        *hop = (struct hop){ .pc = frame->pc,
                             .id = frame->id,
                             .sp = place_of(walker, (const uintptr_t *)frame->sp),
                             .pc_slot = ARCH_CALL_WORDS ? 0 : place_of(walker, frame->pc_slot),
                             .fp = frame->fp_slot ? place_of(walker, (const uintptr_t *)*frame->fp_slot) : 0,
                             .fp_slot = frame->fp_slot ? place_of(walker, frame->fp_slot) : PLACE_UNUSED };
    }
    atomic_signal_fence(memory_order_seq_cst);
    shortcut->generation = walker->generation;
}

/* Takes one step by a plain rule, and leaves what append() needs in `frame`. */
ALWAYS_INLINE bool step(const struct unwind_walker *walker, struct rule_table table, struct frame *now,
                        struct frame *frame)
{
    uintptr_t pc = arch_strip_signature(*now->pc_slot);
    union rule rule = rules_find_in(table, pc);
    frame->pc = pc;
    frame->sp = now->sp;
    frame->id = pc - 1 + modules[rule.module].frame_offset;
    frame->fp_slot = NULL;
    if (!ARCH_CALL_WORDS)
        frame->pc_slot = now->pc_slot;
    if (unlikely(!rule.plain))
        return false;
    if (rule.from_fp) {
        if (unlikely(*now->fp_slot - now->sp >= walker->own.high - now->sp))
            return false;
        frame->fp_slot = now->fp_slot;
        now->sp = *now->fp_slot;
    }
    now->sp += (uintptr_t)rule.cfa_words * WORD;
    now->pc_slot = (const uintptr_t *)now->sp - (ARCH_CALL_WORDS ? ARCH_CALL_WORDS : rule.pc_words);
    if (rule.fp_words)
        now->fp_slot = (const uintptr_t *)now->sp - rule.fp_words;
    return true;
}

/* Returns the frame of the join point, which may have had to move outwards, or NULL. */
ALWAYS_INLINE const struct frame *walk_to(struct unwind_walker *walker, struct join_point *join)
{
    struct rule_table table = *atomic_load_explicit(&rules_table, memory_order_acquire);
    struct frame now = { .sp = walker->sp, .pc_slot = &walker->pc, .fp_slot = &walker->fp };
    for (struct frame *frame = walker_innermost(walker); join->cached >= walker->cache; move_outwards(join)) {
        /* The join point's SP bounds each read, so a wrong table cannot lead off the stack. */
        uintptr_t goal = cached_sp(join->cached);
        for (; now.sp < goal; frame--)
            if (unlikely(frame == walker->walked || !step(walker, table, &now, frame)))
                return NULL;
        if (now.sp == goal && enter_join_point(walker, *join, now.pc_slot, now.fp_slot)) {
            frame->sp = now.sp;
            frame->pc_slot = now.pc_slot;
            frame->fp_slot = now.fp_slot;
            return frame;
        }
    }
    return NULL;
}

__attribute__((noinline)) static const struct unwind_stack *
rejoin_by_walking(struct unwind_walker *walker, struct join_point join, struct shortcut *shortcut)
{
    const struct cached_frame *expected = join.cached;
    const struct frame *frame = walk_to(walker, &join);
    uint32_t kept = join.cached + 1 - walker->cache;
    if (!frame || !depth_suits(walker, kept + (walker_innermost(walker) - frame)))
        return walk_afresh(walker, walker->pc, walker->sp, walker->fp);
    if (shortcut && join.cached == expected)
        remember_shortcut(walker, shortcut, frame);

    uint64_t generation = walker->generation, *id = walker->frames + kept;
    walker_begin_change(walker, kept);
    while (frame++ < walker_innermost(walker))
        append(&join, id++, frame);
    walker_end_cache(walker, join.cached + 1, join.check);
    return walker_end_change(walker, id - walker->frames, generation);
}

ALWAYS_INLINE const uintptr_t *slot_at(const uintptr_t *sp, uint16_t place, const uintptr_t *in_walker)
{
    return place == PLACE_IN_WALKER ? in_walker : sp + place;
}

/* Appends the shortcut's frames for as long as the stack confirms them. Returns whether it confirms all. */
ALWAYS_INLINE bool follow_shortcut(struct unwind_walker *walker, const struct shortcut *shortcut,
                                   const uintptr_t *sp, struct join_point *end, uint64_t *id)
{
    for (const struct hop *hop = shortcut->hops; hop < shortcut->hops + shortcut->count; hop++) {
        struct frame frame = { .pc = hop->pc, .sp = (uintptr_t)(sp + hop->sp), .id = hop->id };
        frame.pc_slot =
            ARCH_CALL_WORDS ? sp + hop->sp - ARCH_CALL_WORDS : slot_at(sp, hop->pc_slot, &walker->pc);
        if (unlikely(arch_strip_signature(*frame.pc_slot) != frame.pc))
            return false;
        if (hop->fp_slot != PLACE_UNUSED) {
            frame.fp_slot = slot_at(sp, hop->fp_slot, &walker->fp);
            if (unlikely(*frame.fp_slot != (uintptr_t)(sp + hop->fp)))
                return false;
        }
        append(end, id++, &frame);
    }
    return true;
}

/* By the two ends of the new frames: the hook's caller, and the word where the old stack first differs. */
ALWAYS_INLINE struct shortcut *shortcut_for(struct unwind_walker *walker, uintptr_t pc, uintptr_t distance,
                                            const struct cached_frame *join)
{
    uint64_t key = pc + (distance << 20) + (*join[1].pc_slot << 8);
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
    struct join_point join = find_join_point(walker), end = join;
    if (unlikely(walker->warm_up < SHORTCUT_WARM_UP)) {
        walker->warm_up++;
        return rejoin_by_walking(walker, join, NULL);
    }
    if (unlikely(join.cached < walker->cache || cached_sp(join.cached) < sp))
        return rejoin_by_walking(walker, join, NULL);

    uintptr_t distance = cached_sp(join.cached) - sp;
    struct shortcut *shortcut = shortcut_for(walker, pc, distance, join.cached);
    uint32_t kept = join.cached + 1 - walker->cache, depth = kept + shortcut->count;
    if (unlikely(shortcut->generation != generation || (uintptr_t)shortcut->sp * WORD != distance ||
                 !depth_suits(walker, depth)))
        return rejoin_by_walking(walker, join, shortcut);

    const uintptr_t *words = (const uintptr_t *)sp;
    walker_begin_change(walker, kept);
    if (unlikely(!follow_shortcut(walker, shortcut, words, &end, walker->frames + kept) ||
                 !enter_join_point(walker, join, slot_at(words, shortcut->pc_slot, &walker->pc),
                                   slot_at(words, shortcut->fp_slot, &walker->fp)))) {
        walker_end_cache(walker, join.cached + 1, join.check);
        walker_end_change(walker, kept, generation);
        return rejoin_by_walking(walker, join, shortcut);
    }
    walker_end_cache(walker, end.cached + 1, end.check);
    return walker_end_change(walker, depth, generation);
}
