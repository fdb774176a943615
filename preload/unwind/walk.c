/* walk.c: walks a stack by plain rules, only as far as it differs from the walker's previous one. */
#include "preload/unwind/arch.h"
#include "preload/unwind/walker.h"

#define INLINE static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), true)
#define unlikely(condition) __builtin_expect(!!(condition), false)

enum {
    PLACE_SP_SHIFT = 16,
    DEPTH_AFTER_CUT = UNWIND_MAX_DEPTH / 4 * 3, /* Leaves room to join while the recursion goes on. */
};

static const uintptr_t zero;

/* The marks lie between one that always holds, above every frame, and one that never does. */
static const struct mark first_mark = { .slot = &zero, .place = UINT64_MAX };

INLINE void end_marks(struct mark *mark)
{
    mark->slot = &zero;
    mark->value = 1;
}

/* A frame's SP, its index in the result, and whether any step from there outwards depends on its FP. */
INLINE uint64_t mark_place(uintptr_t sp, uint64_t index, uint64_t needs_fp)
{
    return sp << PLACE_SP_SHIFT | index << 1 | needs_fp;
}

INLINE uintptr_t mark_sp(const struct mark *mark)
{
    return mark->place >> PLACE_SP_SHIFT;
}

INLINE uint32_t mark_index(const struct mark *mark)
{
    return (uint16_t)mark->place >> 1;
}

/* Every slot is in the thread's own stack, so these loads are safe, and independent of each other. */
INLINE struct mark *last_mark_that_holds(struct unwind_walker *walker)
{
    struct mark *mark = walker->marks + 1;
#pragma GCC unroll 4
    while (arch_strip_signature(*mark->slot) == mark->value)
        mark++;
    return mark - 1;
}

/* Follows the stack from the innermost visit. Returns the first visit that is not complete. If the previous
 * walk went on from there in the same way, `*join` is its mark, and otherwise NULL. */
INLINE struct visit *follow(struct unwind_walker *walker, struct visit now, uint64_t trusted, bool joining,
                            struct mark **join)
{
    struct mark *mark = joining ? last_mark_that_holds(walker) : NULL;
    struct visit *visit = walker_innermost(walker);
    for (; likely(visit > walker->visits); visit--) {
        visit->pc = now.pc;
        visit->sp = now.sp;
        visit->pc_slot = now.pc_slot;
        visit->fp_slot = now.fp_slot;
        if (joining && now.sp >= mark_sp(mark)) {
            while (unlikely(now.sp > mark_sp(mark)) && mark != walker->marks)
                mark--;
            if (now.sp == mark_sp(mark) && now.pc == mark->value &&
                (!(mark->place & 1) || *now.fp_slot == mark->fp)) {
                *join = mark;
                return visit;
            }
        }
        union rule rule = rules_find(now.pc);
        uintptr_t base = rule.from_fp ? *now.fp_slot : now.sp;
        uintptr_t cfa = base + (uintptr_t)rule.cfa_words * WORD;
        if (likely(rule.bits & trusted && base >= now.sp && cfa > base && cfa <= walker->high &&
                   (ARCH_CALL_WORDS || !(now.sp & SP_INEXACT)))) {
            visit->frame = now.pc - 1 + modules[rule.module].frame_offset;
            visit->uses_fp = rule.from_fp;
            now.sp = cfa;
            now.pc_slot = (const uintptr_t *)cfa - (ARCH_CALL_WORDS ? ARCH_CALL_WORDS : rule.pc_words);
            now.fp_slot = rule.fp_words ? (const uintptr_t *)cfa - rule.fp_words : now.fp_slot;
            now.pc = arch_strip_signature(*now.pc_slot);
        } else if (step_carefully(walker, visit, trusted)) {
            now = visit[-1];
        } else {
            return visit - 1;
        }
        if (unlikely(!now.pc)) { /* How coroutine libraries end a stack. */
            walker->care.barrier = visit;
            walker->care.truncated = walker->care.doubtful;
            return visit - 1;
        }
    }
    walker->care.truncated = true;
    return visit;
}

/* Adds the mark of a frame's saved FP if it matters and its callee's step read it. Returns 1 if it matters
 * and was passed on from the callee instead, which then depends on it too. */
INLINE uint64_t mark_fp(struct mark **mark, const struct visit *visit, const struct visit *innermost)
{
    (*mark)[-1].fp = *visit->fp_slot;
    if (visit == innermost || visit[1].fp_slot == visit->fp_slot)
        return 1;
    *(*mark)++ = (struct mark){ visit->fp_slot, arch_strip_signature(*visit->fp_slot), 0, 0 };
    return 0;
}

/* Writes the marks of the frames from `visit` inwards, the first of which has that index. */
INLINE void add_marks(struct unwind_walker *walker, struct mark *mark, const struct visit *visit,
                      uint64_t index, uint64_t needs_fp)
{
    const struct visit *innermost = walker_innermost(walker);
    const struct visit *end = walker->care.barrier;
    for (; visit < end; visit++, index++) {
        needs_fp |= visit->uses_fp;
        mark->slot = visit->pc_slot;
        mark->value = visit->pc;
        mark->place = mark_place(visit->sp, index, needs_fp);
        mark++;
        if (needs_fp)
            needs_fp = mark_fp(&mark, visit, innermost);
    }
    end_marks(mark);
}

/* Puts the frames from `visit` inwards after the first `depth` of the result. */
INLINE void add_frames(struct unwind_walker *walker, const struct visit *visit, uint32_t depth)
{
    const struct visit *innermost = walker_innermost(walker);
    for (; visit <= innermost && depth < walker->result.depth && walker->frames[depth] == visit->frame;
         visit++)
        depth++;
    walker->result.kept = depth;
    for (; visit <= innermost; visit++)
        walker->frames[depth++] = visit->frame;
    walker->result.depth = depth;
}

/* Makes a result of a walk that joined nothing. Returns its outermost visit. */
static const struct visit *take_whole(struct unwind_walker *walker, const struct visit *end,
                                      uint32_t cut_depth)
{
    uint32_t depth = walker_innermost(walker) - end;
    walker->dropped = depth > UNWIND_MAX_DEPTH ? depth - cut_depth : 0;
    walker->result.truncated = walker->care.truncated || walker->dropped;
    add_frames(walker, end + 1 + walker->dropped, 0);
    return end + 1 + walker->dropped;
}

INLINE struct visit begin(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp, uintptr_t fp,
                          const ucontext_t *context)
{
    walker->pc = pc;
    walker->fp = fp;
    walker->care = (struct care){ .patience = context ? GATE_TRY : GATE_WAIT,
                                  .barrier = walker_innermost(walker) + 1,
                                  .base = walker_innermost(walker),
                                  .context = context };
    return (struct visit){ .pc = pc, .sp = sp, .pc_slot = &walker->pc, .fp_slot = &walker->fp };
}

/* A signal handler of the program's may jump out of a walk. The next one must then trust nothing. */
INLINE void begin_change(struct unwind_walker *walker)
{
    walker->generation = 0;
    walker->changing = true;
    atomic_signal_fence(memory_order_seq_cst);
}

INLINE const struct unwind_stack *end_change(struct unwind_walker *walker, uint64_t generation)
{
    atomic_signal_fence(memory_order_seq_cst);
    walker->generation = generation;
    walker->changing = false;
    return &walker->result;
}

static const struct unwind_stack *finish_whole(struct unwind_walker *walker, const struct visit *end,
                                               uint64_t generation)
{
    if (walker->changing)
        walker->result.depth = 0;
    begin_change(walker);
    const struct visit *outermost = take_whole(walker, end, generation ? DEPTH_AFTER_CUT : UNWIND_MAX_DEPTH);
    if (generation) {
        walker->marks[0] = first_mark;
        add_marks(walker, walker->marks + 1, outermost, 0, 0);
    }
    return end_change(walker, generation);
}

__attribute__((noinline)) static const struct unwind_stack *
walk_afresh(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    uint64_t generation = modules_generation;
    bool unloading = modules_are_unloading();
    bool own = own_stack_reaches(&walker->own, sp);
    /* The hook's own frame ends at `sp`. */
    walker->high = own ? walker->own.high : page_start(sp - 1) + PAGE;
    struct visit innermost = begin(walker, pc, sp, fp, NULL);
    const struct visit *end = follow(walker, innermost, unloading ? RULE_LASTING : RULE_PLAIN, false, NULL);
    bool markable = own && !unloading && walker->high == walker->own.high && !(sp >> (64 - PLACE_SP_SHIFT));
    return finish_whole(walker, end, markable ? generation : 0);
}

const struct unwind_stack *unwind_from_caller(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp,
                                              uintptr_t fp)
{
    uint64_t generation = atomic_load_explicit(&modules_generation, memory_order_acquire);
    if (unlikely(walker->generation != generation || sp >= walker->own.high ||
                 (sp < walker->own.low && !own_stack_reaches(&walker->own, sp))))
        return walk_afresh(walker, pc, sp, fp);

    walker->high = walker->own.high;
    struct mark *mark = NULL;
    const struct visit *visit = follow(walker, begin(walker, pc, sp, fp, NULL), RULE_PLAIN, true, &mark);
    if (unlikely(!mark))
        return finish_whole(walker, visit, walker->high == walker->own.high ? generation : 0);

    const struct visit *innermost = walker_innermost(walker);
    uint32_t shared = mark_index(mark) + 1, depth = shared + (innermost - visit);
    if (unlikely(depth > UNWIND_MAX_DEPTH ||
                 (walker->dropped && depth + walker->dropped <= UNWIND_MAX_DEPTH)))
        return walk_afresh(walker, pc, sp, walker->fp);

    begin_change(walker);
    mark->slot = visit->pc_slot; /* Another callee may keep these two elsewhere. */
    uint64_t needs_fp = mark++->place & 1;
    if (needs_fp)
        needs_fp = mark_fp(&mark, visit, innermost);
    add_marks(walker, mark, visit + 1, shared, needs_fp);
    add_frames(walker, visit + 1, shared);
    return end_change(walker, generation);
}

/* Samples are too far apart for marks to pay, and can afford to check each module that dlopen() loaded. */
const struct unwind_stack *unwind_from_signal(struct unwind_walker *walker, const ucontext_t *context)
{
    struct visit innermost =
        begin(walker, *arch_register(context, ARCH_PC) + 1, *arch_register(context, ARCH_SP),
              *arch_register(context, ARCH_FP), context);
    step_onto_stack(walker, innermost.sp);
    return finish_whole(walker, follow(walker, innermost, RULE_LASTING, false, NULL), 0);
}

size_t unwind_walker_bytes(void)
{
    return sizeof(struct unwind_walker);
}

void unwind_walker_reset(struct unwind_walker *walker)
{
    walker->result = (struct unwind_stack){ .frames = walker->frames };
    walker->generation = 0;
    own_stack_init(&walker->own);
}
