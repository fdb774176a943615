#include "collector/sources/blocked/walk.h"

#include "collector/sources/blocked/tables.h"
#include "collector/store/modules.h"

enum {
    WORD = 8,
    LONGEST_SEARCH = 1 << 20, /* For a frame record, in bytes of stack. */
    LONGEST_FUNCTION = 1 << 16,
    LONGEST_UNKNOWN_FUNCTION = 1 << 13,
    LONGEST_WRAPPER = 512, /* How much of a function is searched for its tail call. */
    MOST_TRIALS = 64,
    DEEPEST_WALK = 1 << 20,
};

/* In place of a function's start, for code that has no table: an address inside it, with this bit. */
#define INSIDE (UINT64_C(1) << 63)

struct frame {
    uint64_t pc; /* Inside the call. */
    uint64_t sp, fp;
    bool knows_fp, knows_sp;
};

enum step { STEP_ON, STEP_DONE, STEP_LOST, STEP_NEEDS_FP };

/* Whether a word on the stack is the return address of a call to some function. Not 0, to be stored. */
enum verdict { CALLS_NOTHING = 1, CALLS_ANOTHER, CALLS_UNKNOWN, CALLS_IT };

static struct rule rule_at(struct target *target, uint64_t pc, bool is_certain)
{
    const struct code *code = target_code(target, pc, is_certain);
    struct rule rule =
        code && code->module ? tables_rule(tables_of(code->module), pc - code->bias) : (struct rule){ 0 };
    rule.start += rule.start ? code->bias : 0;
    return rule;
}

static uint64_t branch_target(const struct target *target, struct branch branch)
{
    uint64_t address = branch.kind == BRANCH_DIRECT ? branch.address : 0;
    if (branch.kind == BRANCH_THROUGH_SLOT && !target_read(target, branch.address, &address, sizeof address))
        return 0;
    return address;
}

/* Whether the code at `entry` is `function`, or gets there by a PLT entry or a tail call. */
static bool leads_to(struct target *target, uint64_t entry, uint64_t function)
{
    enum { STUB_BYTES = 16 };
    uint8_t code[LONGEST_WRAPPER + ARCH_JUMP_BYTES];
    struct rule rule = rule_at(target, entry, false);
    size_t size = rule.start != entry             ? STUB_BYTES - ARCH_CALL_BYTES
                  : rule.length < LONGEST_WRAPPER ? rule.length
                                                  : LONGEST_WRAPPER;
    if (entry == function || !target_read(target, entry, code, size + ARCH_JUMP_BYTES))
        return entry == function;
    for (size_t at = 0; at < size; at += ARCH_CODE_STEP)
        if (branch_target(target, arch_jump_at(code + at, entry + at)) == function)
            return true;
    return false;
}

static enum verdict judge_call(struct target *target, uint64_t address, uint64_t function)
{
    uint8_t code[ARCH_CALL_BYTES];
    if (!target_read(target, address - sizeof code, code, sizeof code))
        return CALLS_NOTHING;
    struct branch call = arch_call_before(code + sizeof code, address);
    if (call.kind == BRANCH_NONE) /* A signal handler returns to code that made no call. */
        return rule_at(target, address - 1, false).is_signal ? CALLS_UNKNOWN : CALLS_NOTHING;
    if (call.kind == BRANCH_UNKNOWN || !function)
        return CALLS_UNKNOWN;
    uint64_t entry = branch_target(target, call);
    if (function & INSIDE)
        return (function & ~INSIDE) - entry < LONGEST_UNKNOWN_FUNCTION ? CALLS_IT : CALLS_ANOTHER;
    return leads_to(target, entry, function) ? CALLS_IT : CALLS_ANOTHER;
}

static enum verdict judge(struct target *target, uint64_t word, uint64_t function)
{
    uint64_t address = arch_code_address(word);
    const struct code *code = target_code(target, address - 1, false);
    if (!code || !code->module) /* Generated code changes. */
        return code ? judge_call(target, address, function) : CALLS_NOTHING;
    uint32_t *verdict = idmap_at(&target->verdicts, function, address);
    if (!*verdict)
        *verdict = judge_call(target, address, function);
    return *verdict;
}

static struct frame_size frame_size_of(struct target *target, const struct rule *rule)
{
    uint32_t *known = idmap_at(&target->frame_sizes, rule->saved_bytes, rule->start);
    if (!*known) {
        static uint8_t code[LONGEST_FUNCTION];
        size_t size = rule->length < sizeof code ? rule->length : sizeof code;
        struct frame_size found = target_read(target, rule->start, code, size)
                                      ? arch_frame_size(code, size, rule->saved_bytes)
                                      : (struct frame_size){ 0 };
        *known = (found.least & -WORD) | found.is_exact << 1 | 1;
    }
    return (struct frame_size){ *known & -WORD, *known & 2 };
}

static bool locate(struct target *target, const struct frame *frame, struct origin origin, uint64_t cfa,
                   uint64_t *value)
{
    if (!(origin.base == FROM_CFA || origin.base == FROM_SP || (origin.base == FROM_FP && frame->knows_fp)))
        return false;
    *value = (origin.base == FROM_CFA ? cfa : origin.base == FROM_SP ? frame->sp : frame->fp) + origin.offset;
    return !origin.is_loaded || target_word(target, *value, value);
}

static enum step step_by_rule(struct target *target, struct frame *frame, const struct rule *rule)
{
    struct frame caller = { .fp = frame->fp, .knows_fp = frame->knows_fp, .knows_sp = true };
    if (!locate(target, frame, rule->cfa, 0, &caller.sp) ||
        !locate(target, frame, rule->pc, caller.sp, &caller.pc) ||
        (caller.sp <= frame->sp && !rule->is_signal))
        return STEP_LOST;
    if (rule->fp.base != FROM_SAME && rule->fp.base != FROM_NOWHERE)
        caller.knows_fp = locate(target, frame, rule->fp, caller.sp, &caller.fp);
    if (!caller.pc)
        return STEP_DONE;
    caller.pc = arch_code_address(caller.pc) - !rule->is_signal;
    *frame = caller;
    return STEP_ON;
}

static enum step step_by_record(struct target *target, struct frame *frame)
{
    struct frame caller = { .sp = frame->fp + 2 * WORD, .knows_fp = true, .knows_sp = ARCH_CALL_PUSHES };
    if (!frame->fp) /* A chain of frame pointers that ends properly, as Go's do. */
        return STEP_DONE;
    if (frame->fp - frame->sp >= LONGEST_SEARCH || !target_word(target, frame->fp, &caller.fp) ||
        !target_word(target, frame->fp + WORD, &caller.pc) ||
        !target_code(target, caller.pc = arch_code_address(caller.pc) - 1, false))
        return STEP_LOST;
    *frame = caller;
    return STEP_ON;
}

/* Code that makes a system call and has no table has, as a rule, no frame either. */
static bool step_from_stub(struct target *target, struct frame *frame)
{
    uint64_t word;
    if (!ARCH_CALL_PUSHES || !target_word(target, frame->sp, &word) ||
        judge(target, word, 0) == CALLS_NOTHING)
        return false;
    *frame = (struct frame){ .pc = word - 1, .sp = frame->sp + WORD, .knows_sp = true };
    return true;
}

static enum step step(struct target *target, struct frame *frame, const struct rule *rule)
{
    if (rule->is_known && rule->pc.base == FROM_NOWHERE)
        return STEP_DONE;
    bool by_rule =
        rule->is_known && rule->pc.base != FROM_SAME && (frame->knows_sp || rule->cfa.base == FROM_FP);
    if (!frame->knows_fp && (!by_rule || rule->cfa.base == FROM_FP))
        return STEP_NEEDS_FP;
    return by_rule ? step_by_rule(target, frame, rule) : step_by_record(target, frame);
}

/* Where a walk from a guessed FP leads. */
struct trial {
    bool is_whole;
    bool recurs; /* It passes through the same function again. */
    uint64_t end_sp;
};

static struct trial try_walk(struct target *target, struct frame frame, uint64_t function)
{
    struct trial trial = { 0 };
    uint64_t first_sp = frame.sp;
    enum step result = STEP_ON;
    for (uint32_t depth = 0; result == STEP_ON && depth < EVENT_MAX_DEPTH; depth++) {
        struct rule rule = rule_at(target, frame.pc, false);
        trial.recurs |= depth && function && rule.start == function;
        result = step(target, &frame, &rule);
        trial.is_whole = result == STEP_ON || (result == STEP_DONE && (rule.is_known || depth > 1));
    }
    trial.end_sp = frame.sp - first_sp < LONGEST_SEARCH ? frame.sp : first_sp + LONGEST_SEARCH;
    return trial;
}

/* The search passes over the records of dead frames. The live one follows a call of this very function or,
 * if there is none, is the first from which the stack can be walked to its end. */
static uint64_t search_fp(struct target *target, struct frame frame, uint64_t function, uint64_t best,
                          uint64_t end)
{
    uint64_t word;
    for (int trials = 0; frame.fp < end && target_word(target, frame.fp + WORD, &word); frame.fp += WORD) {
        enum verdict verdict = judge(target, word, function);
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
static bool find_fp(struct target *target, struct frame *frame, const struct rule *rule)
{
    uint64_t function = rule->cfa.base == FROM_FP ? rule->start
                        : rule->is_known          ? 0
                                                  : frame->pc | INSIDE,
             word;
    struct frame_size size =
        function && rule->is_known ? frame_size_of(target, rule) : (struct frame_size){ 0 };
    frame->fp = frame->sp + size.least;
    frame->knows_fp = true;
    enum verdict verdict = size.is_exact && target_word(target, frame->fp + WORD, &word)
                               ? judge(target, word, function)
                               : CALLS_NOTHING;
    if (verdict >= CALLS_UNKNOWN)
        return true;
    /* Either a tail call led here, or the function has pushed arguments and this record is a dead one. */
    struct trial trial = verdict == CALLS_ANOTHER ? try_walk(target, *frame, function) : (struct trial){ 0 };
    uint64_t best = trial.is_whole ? frame->fp : 0;
    frame->fp = size.is_exact ? frame->sp + rule->saved_bytes : frame->fp;
    frame->fp = search_fp(target, *frame, function, best, best ? trial.end_sp : frame->fp + LONGEST_SEARCH);
    return frame->fp;
}

static uint32_t add_frame(struct target *target, uint32_t stack, uint64_t pc)
{
    const struct code *code = target_code(target, pc, false);
    if (!code || !code->module)
        return stack_add_frame(stack, pc & ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1), target->jit);
    return module_get(code->module)->is_ours
               ? stack
               : stack_add_location(stack, stack_find_location(code->module, pc - code->bias));
}

uint32_t walk_blocked(struct target *target, uint64_t sp, uint64_t pc)
{
    static ARRAY(uint64_t) pcs;
    struct frame frame = { .pc = pc, .sp = sp, .knows_sp = true };
    enum step result = STEP_ON;
    for (pcs.count = 0; result == STEP_ON && pcs.count < DEEPEST_WALK;) {
        struct rule rule = rule_at(target, frame.pc, true);
        array_push(&pcs, frame.pc + rule.is_signal); /* No call comes before a handler's return address. */
        if (pcs.count == 1 && !rule.is_known && step_from_stub(target, &frame))
            continue;
        result = step(target, &frame, &rule);
        if (result == STEP_NEEDS_FP && find_fp(target, &frame, &rule))
            result = step(target, &frame, &rule);
    }
    target->frames_walked = pcs.count;
    if (target->lacked_maps)
        return 0;
    uint32_t stack = result == STEP_DONE ? 0 : stack_add_marker(0, MARKER_TRUNCATED);
    for (size_t left = pcs.count; left;) {
        if (pcs.count > EVENT_MAX_DEPTH && pcs.count - left == EVENT_OUTER_FRAMES) {
            stack = stack_add_marker(stack, MARKER_ELIDED);
            left = EVENT_MAX_DEPTH - EVENT_OUTER_FRAMES - 1;
        }
        stack = add_frame(target, stack, pcs.items[--left]);
    }
    return stack;
}
