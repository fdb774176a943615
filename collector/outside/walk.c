#include "collector/outside/walk.h"

#include "collector/outside/calls.h"
#include "collector/outside/epilogue.h"
#include "collector/outside/interpreter.h"
#include "collector/outside/tables.h"
#include "common/unwind/step.h"

#include <sys/param.h>

enum {
    RECORD_BYTES = 2 * WORD,  /* A frame record is the saved FP and the return address. */
    LONGEST_SEARCH = 1 << 20, /* For one, in bytes of stack. */
    LONGEST_FUNCTION = 1 << 16,
    MOST_TRIALS = 64,
    DEEPEST_WALK = 1 << 20,
};

/* In place of FP, until a frame is met that saved it. */
#define FP_HIDDEN UINT64_C(0xf1dde2f1dde2f1dd)

enum step { STEP_ON, STEP_DONE, STEP_LOST, STEP_NEEDS_FP };

static struct frame_size frame_size_of(struct target *target, struct function function, uint32_t saved)
{
    uint32_t *known = idmap_at(&target->frame_sizes, saved, function.start);
    if (!*known) {
        static uint8_t code[LONGEST_FUNCTION];
        size_t size = MIN(function.length, sizeof code);
        struct frame_size found = target_read(target, function.start, code, size)
                                      ? arch_frame_size(code, size, saved)
                                      : (struct frame_size){ 0 };
        *known = (found.least & -WORD) | found.is_exact << 1 | 1;
    }
    return (struct frame_size){ *known & -WORD, *known & 2 };
}

/* Code that makes a system call and has no table has, as a rule, no frame either. */
static bool step_from_stub(struct target *target, struct registers *frame)
{
    uint64_t word;
    if (!ARCH_CALL_WORDS || !reader_word(&target->space.stack, frame->sp, &word) ||
        calls_judge(target, word, 0) == CALLS_NOTHING)
        return false;
    *frame = (struct registers){ word, frame->sp + WORD, frame->fp, NULL };
    return true;
}

/* A function that never returns has no way to follow. It starts a thread or the program, as a rule, and its
 * frame is small. */
static bool step_by_search(struct target *target, struct registers *frame)
{
    enum { LARGEST_FRAME = 128 };
    uint64_t word;
    for (uint64_t slot = frame->sp;
         slot < frame->sp + LARGEST_FRAME && reader_word(&target->space.stack, slot, &word); slot += WORD) {
        enum verdict verdict = calls_judge(target, word, (frame->pc - 1) | INSIDE);
        if (verdict == CALLS_IT ||
            (verdict != CALLS_NOTHING && target_rule(target, word, false).kind == RULE_FIRST)) {
            *frame = (struct registers){ word, slot + WORD, FP_HIDDEN, NULL };
            return true;
        }
    }
    return false;
}

/* The code, if it is a file's with no table, in a process that may run on musl. */
static const struct code *bare_code(struct target *target, uint64_t pc, union rule rule)
{
    const struct code *code = ARCH_CALL_WORDS && rule.kind == RULE_NO_TABLE && target->entry
                                  ? target_code(target, pc - 1, false)
                                  : NULL;
    return code && code->module ? code : NULL;
}

static enum step step_in_bare_code(struct target *target, const struct code *code, struct registers *frame)
{
    /* After an interruption the PC is one into its instruction, and in a blocked call it is at the next. */
    bool is_interrupted = frame->context || calls_judge(target, frame->pc, 0) == CALLS_NOTHING;
    uint8_t before[WORD];
    bool is_blocked = is_interrupted && !frame->context &&
                      target_read(target, frame->pc - WORD, before, WORD) &&
                      memcmp(before + WORD - 2, "\x0f\x05", 2) == 0;
    union rule rule = epilogue_rule(code, frame->pc - (is_interrupted && !is_blocked), !is_interrupted);
    if (rule.kind == RULE_OFFSET && rule.from_fp && frame->fp == FP_HIDDEN)
        return STEP_NEEDS_FP;
    struct registers caller = *frame;
    if (rule.kind != RULE_OFFSET || !step_registers(&target->space, &caller, rule, 0) ||
        calls_judge(target, caller.pc, 0) == CALLS_NOTHING)
        return step_by_search(target, frame) ? STEP_ON : STEP_LOST;
    *frame = caller;
    return STEP_ON;
}

static enum step step(struct target *target, struct registers *frame, union rule rule)
{
    const struct code *bare = bare_code(target, frame->pc, rule);
    if (bare)
        return step_in_bare_code(target, bare, frame);
    if (rule.kind == RULE_OFFSET && offset_lacks_register(frame, rule))
        rule.kind = RULE_NO_TABLE;
    bool is_guess = rule.kind == RULE_NO_TABLE;
    if (frame->fp == FP_HIDDEN && (is_guess || rule.from_fp || rule.kind == RULE_REALIGNED))
        return STEP_NEEDS_FP;
    if (is_guess && !frame->fp) /* A chain of frame pointers that ends properly, as Go's do. */
        return STEP_DONE;
    struct registers caller = *frame;
    if (!step_registers(&target->space, &caller, rule, LONGEST_SEARCH) ||
        (is_guess && !target_code(target, caller.pc - 1, false)))
        return STEP_LOST;
    if (!caller.pc)
        return STEP_DONE;
    *frame = caller;
    return STEP_ON;
}

/* Where a walk from a guessed FP leads. */
struct trial {
    bool is_whole;
    bool recurs; /* It passes through the same function again. */
    uint64_t end_sp;
};

static struct trial try_walk(struct target *target, struct registers frame, uint64_t function)
{
    struct trial trial = { 0 };
    uint64_t first_sp = frame.sp;
    enum step result = STEP_ON;
    for (uint32_t depth = 0; result == STEP_ON && depth < UNWIND_MAX_DEPTH; depth++) {
        union rule rule = target_rule(target, frame.pc, false);
        trial.recurs |= depth && function && target_function(target, frame.pc).start == function;
        result = step(target, &frame, rule);
        trial.is_whole =
            result == STEP_ON || (result == STEP_DONE && (rule.kind != RULE_NO_TABLE || depth > 1));
    }
    trial.end_sp = frame.sp - first_sp < LONGEST_SEARCH ? frame.sp : first_sp + LONGEST_SEARCH;
    return trial;
}

/* The search passes over the records of dead frames. The live one follows a call of this very function or,
 * if there is none, is the first from which the stack can be walked to its end. */
static uint64_t search_fp(struct target *target, struct registers frame, uint64_t function, uint64_t best,
                          uint64_t end)
{
    uint64_t word;
    for (int trials = 0; frame.fp < end && reader_word(&target->space.stack, frame.fp + WORD, &word);
         frame.fp += WORD) {
        enum verdict verdict = calls_judge(target, word, function);
        if (verdict == CALLS_IT)
            return frame.fp;
        if (verdict != CALLS_UNKNOWN || best || trials++ >= MOST_TRIALS)
            continue;
        struct trial trial = try_walk(target, frame, function);
        if (trial.is_whole && (trial.recurs || !function))
            return frame.fp;
        best = trial.is_whole ? frame.fp : 0;
        end = trial.is_whole && trial.end_sp < end ? trial.end_sp : end;
    }
    return best;
}

/* The frame's FP is in a register that the kernel does not show. It points at the saved FP and the return
 * address, and the function's own code tells how far up those are, unless the frame's size varies. */
static bool find_fp(struct target *target, struct registers *frame, union rule rule)
{
    bool has_record = rule.from_fp || rule.kind == RULE_REALIGNED;
    struct function own = has_record ? target_function(target, frame->pc) : (struct function){ 0 };
    uint64_t function = rule.kind == RULE_NO_TABLE ? (frame->pc - 1) | INSIDE : own.start, word;
    uint32_t saved = MAX(own.saved_bytes, RECORD_BYTES) - RECORD_BYTES;
    struct frame_size size = own.start ? frame_size_of(target, own, saved) : (struct frame_size){ 0 };
    frame->fp = frame->sp + size.least;
    enum verdict verdict = size.is_exact && reader_word(&target->space.stack, frame->fp + WORD, &word)
                               ? calls_judge(target, word, function)
                               : CALLS_NOTHING;
    if (verdict >= CALLS_UNKNOWN)
        return true;
    /* Either a tail call led here, or the function has pushed arguments and this record is a dead one. */
    struct trial trial = verdict == CALLS_ANOTHER ? try_walk(target, *frame, function) : (struct trial){ 0 };
    uint64_t best = trial.is_whole ? frame->fp : 0;
    frame->fp = size.is_exact ? frame->sp + saved : frame->fp;
    frame->fp = search_fp(target, *frame, function, best, best ? trial.end_sp : frame->fp + LONGEST_SEARCH);
    return frame->fp;
}

uint32_t walk_add_frame(struct target *target, uint32_t stack, uint64_t pc)
{
    const struct code *code = target_code(target, pc, false);
    if (!code || !code->module)
        return stack_add_frame(stack, pc & ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1), &target->process->jit);
    return module_get(code->module)->is_ours
               ? stack
               : stack_add_location(stack, stack_find_location(code->module, pc - code->segments.bias));
}

struct walked {
    uint64_t pc, sp;
};

/* From the frames that were walked, innermost first, and those of the runtime. */
static uint32_t store_stack(struct target *target, const struct walked *walked, size_t count, bool truncated)
{
    static uint64_t pcs[UNWIND_MAX_DEPTH], sps[UNWIND_MAX_DEPTH];
    uint32_t depth = MIN(count, UNWIND_MAX_DEPTH),
             stack = truncated ? stack_add_marker(0, MARKER_TRUNCATED) : 0;
    for (uint32_t i = 0; i < depth; i++) {
        const struct walked *frame = &walked[(i <= UNWIND_OUTER_FRAMES ? count : depth) - 1 - i];
        pcs[i] = i == UNWIND_OUTER_FRAMES && count > depth ? UNWIND_ELIDED : frame->pc;
        sps[i] = frame->sp;
    }
    const struct runtime_stack *runtime = interpreter_frames(target, pcs, sps, depth, truncated);
    const struct runtime_frame *frame = runtime->frames, *end = frame + runtime->depth;
    for (uint32_t i = 0; i <= depth; i++) {
        for (; frame < end && frame->before <= i; frame++)
            stack = frame->id ? stack_add_frame(stack, frame->id, &target->process->jit) : stack;
        stack = i < depth ? walk_add_frame(target, stack, pcs[i]) : stack;
    }
    return stack;
}

/* A trampoline, as of `python -X perf`, has no table and may keep no frame pointer. */
static union rule rule_from_code(struct target *target, uint64_t pc, union rule rule)
{
    uint8_t code[ARCH_CODE_BYTES];
    uint32_t bytes = rule.kind == RULE_NO_TABLE && target_read(target, pc, code, sizeof code)
                         ? arch_bytes_to_return(code)
                         : 0;
    return bytes ? step_rule_for_size(bytes) : rule;
}

static ARRAY(struct walked) walked;

/* Whether the walk ends as the chain does from `at` on. It may have one frame more, which frame pointers pass
 * over. */
static bool agrees_with_chain(const struct stack_copy *stack, size_t at)
{
    size_t count = stack->chain_length - at;
    for (size_t i = 1; i <= count; i++)
        if (i > walked.count ||
            walked.items[walked.count - i].pc + 1 != stack->chain[stack->chain_length - i])
            return false;
    return true;
}

/* Go's runtime does some of its work on the thread's stack. The goroutine's is in no copy, and may have
 * changed since, so only the first `sure` frames are certain. Returns false unless frame pointers led to the
 * end. */
static bool follow_chain(struct target *target, size_t sure, bool is_whole)
{
    const uint64_t *chain = target->stack.chain;
    size_t length = target->stack.chain_length, at = 0;
    if (length < 2 || target_rule(target, chain[length - 1], false).kind != RULE_FIRST)
        return false;
    for (; sure > 1; sure--) {
        for (at = 1; at < length && chain[at] != walked.items[sure - 1].pc + 1;)
            at++;
        if (at < length)
            break;
        at = 0;
    }
    if (is_whole && agrees_with_chain(&target->stack, at + 1) && walked.count <= sure + length - at + 1)
        return true;
    for (walked.count = sure; ++at < length;)
        array_push(&walked, (struct walked){ chain[at] - 1, 0 });
    return true;
}

static uint32_t walk(struct target *target, struct registers frame)
{
    uint64_t sp = frame.sp;
    size_t sure = 0;
    enum step result = STEP_ON;
    for (walked.count = 0; result == STEP_ON && walked.count < DEEPEST_WALK;) {
        union rule rule = rule_from_code(target, frame.pc, target_rule(target, frame.pc, true));
        /* No call comes before a handler's return address. */
        struct walked own = { frame.pc - (rule.kind != RULE_SIGNAL), frame.sp };
        array_push(&walked, own);
        if (walked.count == 1 && rule.kind == RULE_NO_TABLE && !bare_code(target, frame.pc, rule) &&
            step_from_stub(target, &frame))
            continue;
        bool is_leaf = walked.count == 1 && rule.kind == RULE_OFFSET && offset_lacks_register(&frame, rule);
        result = step(target, &frame, rule);
        if (result == STEP_NEEDS_FP && find_fp(target, &frame, rule))
            result = step(target, &frame, rule);
        if (!sure && rule.kind == RULE_FULL_STEP &&
            (result != STEP_ON || frame.sp - sp >= target->stack.size))
            sure = walked.count;
        /* The link register is hidden too, so the step from a leaf has passed over its caller. */
        uint64_t caller = is_leaf && result == STEP_ON ? calls_function(target, frame.pc) : 0;
        if (caller)
            array_push(&walked, (struct walked){ caller, own.sp });
    }
    if (sure && follow_chain(target, sure, result == STEP_DONE))
        result = STEP_DONE;
    target->frames_walked = walked.count;
    target->bytes_walked = frame.sp - sp;
    return target->lacked_maps ? 0 : store_stack(target, walked.items, walked.count, result != STEP_DONE);
}

uint32_t walk_blocked(struct target *target, uint64_t sp, uint64_t pc)
{
    return walk(target, (struct registers){ .pc = pc + 1, .sp = sp, .fp = FP_HIDDEN });
}

uint32_t walk_sample(struct target *target, const ucontext_t *context)
{
    return walk(target,
                (struct registers){ *arch_register(context, ARCH_PC) + 1, *arch_register(context, ARCH_SP),
                                    *arch_register(context, ARCH_FP), context });
}
