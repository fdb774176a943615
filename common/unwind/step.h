/* step.h: from a frame's registers and its rule to the caller's. Inline, and signal-safe if the reader is. */
#pragma once

#include "common/base/system.h"
#include "common/unwind/tables.h"

/* A deeper stack keeps so many outermost frames, then has UNWIND_ELIDED, then its innermost frames. */
enum { UNWIND_MAX_DEPTH = 1024, UNWIND_OUTER_FRAMES = 128 };
#define UNWIND_ELIDED ((UINT64_C(1) << 48) - 1)

/* Where a call pushes nothing, a frame pointer gives only a lower bound of the caller's SP. Such an SP has
 * this bit set. */
enum { SP_INEXACT = !ARCH_CALL_WORDS };

/* What a step finds: the caller's SP, and the slots that hold its other registers. They are yet to be read.
 */
struct caller {
    uintptr_t sp;
    uintptr_t pc_slot; /* 0: it is in the link register. */
    uintptr_t fp_slot; /* 0: it is the same as the frame's. */
    uintptr_t context; /* After a signal frame, the address of all of its registers. */
};

ALWAYS_INLINE bool offset_uses_fp(const struct registers *frame, union rule rule)
{
    return rule.from_fp || frame->sp & SP_INEXACT;
}

/* Whether an offset rule needs a register whose value is lost. */
ALWAYS_INLINE bool offset_lacks_register(const struct registers *frame, union rule rule)
{
    return (ARCH_LINK >= 0 && !rule.pc_words && !frame->context) ||
           (frame->sp & SP_INEXACT && !rule.from_fp && !rule.fp_words);
}

ALWAYS_INLINE bool step_by_offset(const struct registers *frame, union rule rule, struct caller *caller)
{
    uintptr_t cfa = (rule.from_fp ? frame->fp : frame->sp) + (uintptr_t)rule.cfa_words * WORD;
    if (frame->sp & SP_INEXACT && !rule.from_fp) /* FP points at the saved FP, and the rule has its place. */
        cfa = frame->fp + (uintptr_t)rule.fp_words * WORD;
    bool is_leaf = ARCH_LINK >= 0 && !rule.pc_words;
    *caller = (struct caller){ .sp = cfa,
                               .pc_slot = is_leaf ? 0 : cfa - (uintptr_t)rule.pc_words * WORD,
                               .fp_slot = rule.fp_words ? cfa - (uintptr_t)rule.fp_words * WORD : 0 };
    return !offset_lacks_register(frame, rule) && (is_leaf ? cfa >= frame->sp : cfa > frame->sp);
}

ALWAYS_INLINE bool step_realigned(struct reader *stack, const struct registers *frame, union rule rule,
                                  struct caller *caller)
{
    uintptr_t cfa;
    if (!reader_word(stack, frame->fp - (uintptr_t)rule.cfa_words * WORD, &cfa))
        return false;
    *caller = (struct caller){ cfa, cfa - (uintptr_t)rule.pc_words * WORD, frame->fp, 0 };
    return cfa > frame->sp;
}

/* For a frame that has saved nothing, and has so many bytes below its return address. */
static inline union rule step_rule_for_size(uint32_t bytes)
{
    return (union rule){ .kind = RULE_OFFSET,
                         .cfa_words = bytes / WORD + ARCH_CALL_WORDS,
                         .pc_words = ARCH_CALL_WORDS };
}

/* For code without a table, whose FP may hold anything. It must be less than `room` above SP. */
ALWAYS_INLINE bool step_by_frame_pointer(const struct registers *frame, uintptr_t room, struct caller *caller)
{
    if (!frame->fp || frame->fp % WORD || frame->fp - (frame->sp & ~(uintptr_t)SP_INEXACT) >= room)
        return false;
    *caller = (struct caller){ (frame->fp + 2 * WORD) | SP_INEXACT, frame->fp + WORD, frame->fp, 0 };
    return true;
}

/* With only a lower bound of SP. The kernel points FP at a copy of the interrupted FP and link register,
 * somewhere above the context that has the same pair. Returns 0 if there is none. */
static inline uintptr_t search_signal_context(struct reader *stack, const struct registers *frame)
{
    enum { ALIGNMENT = 16, LARGEST_SIGNAL_FRAME = 256 * 1024 };
    uintptr_t context = (frame->sp & -(uintptr_t)ALIGNMENT) + ARCH_SIGNAL_CONTEXT, fp, link, word;
    if (frame->fp - context > LARGEST_SIGNAL_FRAME || !reader_word(stack, frame->fp, &fp) ||
        !reader_word(stack, frame->fp + WORD, &link))
        return 0;
    for (; arch_register_slot(context, ARCH_PC) < frame->fp; context += ALIGNMENT) {
        uintptr_t slot = arch_register_slot(context, ARCH_FP);
        if (!reader_word(stack, slot, &word))
            break;
        if (word == fp && reader_word(stack, slot + WORD, &word) && word == link)
            return context;
    }
    return 0;
}

/* The PC in the slot is that of the interrupted instruction, and no return address. */
ALWAYS_INLINE bool step_through_signal(struct reader *stack, const struct registers *frame,
                                       struct caller *caller)
{
    uintptr_t context =
        frame->sp & SP_INEXACT ? search_signal_context(stack, frame) : frame->sp + ARCH_SIGNAL_CONTEXT;
    *caller = (struct caller){ 0, arch_register_slot(context, ARCH_PC), arch_register_slot(context, ARCH_FP),
                               context };
    return context && reader_word(stack, arch_register_slot(context, ARCH_SP), &caller->sp);
}

/* Any step, for a walk that has no use for the slots. Returns false if the caller cannot be found. At the end
 * of the stack, PC becomes 0. */
static inline bool step_registers(struct address_space *space, struct registers *frame, union rule rule,
                                  uintptr_t room)
{
    struct caller caller;
    if (rule.kind == RULE_FULL_STEP)
        return tables_step(space, frame, 1);
    if (rule.kind == RULE_FIRST || rule.kind == RULE_COROUTINE) {
        frame->pc = 0;
        return true;
    }
    if (!(rule.kind == RULE_OFFSET      ? step_by_offset(frame, rule, &caller)
          : rule.kind == RULE_REALIGNED ? step_realigned(&space->stack, frame, rule, &caller)
          : rule.kind == RULE_SIGNAL    ? step_through_signal(&space->stack, frame, &caller)
                                        : step_by_frame_pointer(frame, room, &caller)))
        return false;
    uintptr_t pc, fp = frame->fp;
    if (ARCH_LINK >= 0 && !caller.pc_slot)
        pc = *arch_entry_return_slot(frame->context);
    else if (!reader_word(&space->stack, caller.pc_slot, &pc))
        return false;
    if (caller.fp_slot && !reader_word(&space->stack, caller.fp_slot, &fp))
        return false;
    *frame = (struct registers){ arch_strip_signature(pc) + (caller.context != 0), caller.sp, fp, NULL };
    return true;
}
