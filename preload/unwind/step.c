/* step.c: the steps that plain rules leave: new addresses, odd frames, other stacks, and the end. */
#include "preload/unwind/arch.h"
#include "preload/unwind/learn.h"
#include "preload/unwind/tables.h"
#include "preload/unwind/walker.h"

enum {
    LOWEST_CODE = 0x10000,
    STACK_ALIGNMENT = 16,
    LARGEST_GUESSED_FRAME = 256 * 1024, /* Outside the thread's own stack. */
    LONGEST_REPLAY = 64,                /* Frames that libunwind walks again to recover a register. */
    CROSSING_BITS = 12,
};

/* Other stacks come and go unseen, so what is known of their pages cannot be kept. But a step that once led
 * from a return address and a CFA to a real caller has a true table, and is as safe whenever those two recur.
 * These are hashes of such pairs. */
static _Atomic uint64_t crossings[1 << CROSSING_BITS];

static bool end(struct unwind_walker *walker, bool truncated)
{
    walker->care.truncated = truncated;
    return false;
}

static bool is_own(const struct unwind_walker *walker, uintptr_t address)
{
    return address >= walker->own.low && address <= walker->own.high - WORD;
}

static bool is_known(const struct unwind_walker *walker, const struct visit *visit, uintptr_t address)
{
    return (address >= page_start(visit->sp) && address < walker->care.high &&
            walker->care.high - address >= WORD && walker->care.high > visit->sp) ||
           is_own(walker, address);
}

static bool can_read(const struct unwind_walker *walker, const struct visit *visit, uintptr_t address)
{
    return is_known(walker, visit, address) || memory_is_readable(address, WORD);
}

static bool was_interrupted(const struct unwind_walker *walker, const struct visit *visit)
{
    return walker->care.context && walker->care.base == visit;
}

void step_onto_stack(struct unwind_walker *walker, uintptr_t sp)
{
    if (own_stack_reaches(&walker->own, sp))
        walker->care.high = walker->own.high;
    else
        walker->care.high = memory_is_readable(sp, 1) ? page_start(sp) + PAGE : sp;
}

/* Begins the caller's visit. Both slots are readable. */
static bool arrive(struct unwind_walker *walker, struct visit *visit, uintptr_t cfa, const uintptr_t *pc_slot,
                   const uintptr_t *fp_slot)
{
    visit[-1] = (struct visit){
        .pc = arch_strip_signature(*pc_slot), .sp = cfa, .pc_slot = pc_slot, .fp_slot = fp_slot
    };
    if (cfa > walker->care.high) {
        uintptr_t page = page_start((uintptr_t)pc_slot);
        walker->care.high = page == page_start(cfa - 1) ? page + PAGE : cfa;
        if (!is_own(walker, cfa))
            walker->care.barrier = visit;
    }
    return true;
}

static bool give_up(struct unwind_walker *walker, const struct visit *visit)
{
    walker->care.barrier = visit;
    return end(walker, true);
}

static bool can_cross(struct unwind_walker *walker, const struct visit *visit, uintptr_t cfa,
                      uintptr_t pc_slot, uintptr_t fp_slot)
{
    uint64_t hash = ((visit->pc * 0x9e3779b97f4a7c15) ^ cfa) * 0xff51afd7ed558ccd;
    _Atomic uint64_t *crossing = &crossings[hash >> (64 - CROSSING_BITS)];
    bool exact = walker->care.patience == GATE_WAIT && !walker->care.doubtful && !walker->care.context;
    if (exact && atomic_load_explicit(crossing, memory_order_relaxed) == hash)
        return true;
    if (!can_read(walker, visit, pc_slot) || (fp_slot && !can_read(walker, visit, fp_slot)))
        return false;
    enum rule_kind next = rules_find(arch_strip_signature(*(const uintptr_t *)pc_slot)).kind;
    if (exact && next != RULE_UNKNOWN && next != RULE_NO_TABLE)
        atomic_store_explicit(crossing, hash, memory_order_relaxed);
    return true;
}

static bool step_by_offset(struct unwind_walker *walker, struct visit *visit, union rule rule)
{
    uintptr_t cfa = (rule.from_fp ? *visit->fp_slot : visit->sp) + (uintptr_t)rule.cfa_words * WORD;
    visit->input = rule.from_fp ? USES_FP : USES_NOTHING_ELSE;
    if (!ARCH_CALL_WORDS && visit->sp & SP_INEXACT && !rule.from_fp) {
        /* FP points at the saved FP, and the rule tells how far that is from the CFA. */
        if (!rule.fp_words)
            return give_up(walker, visit);
        cfa = *visit->fp_slot + (uintptr_t)rule.fp_words * WORD;
        visit->input = USES_FP;
    }
    uintptr_t sp = visit->sp & ~(uintptr_t)SP_INEXACT, pc_slot = cfa - (uintptr_t)rule.pc_words * WORD;
    uintptr_t fp_slot = rule.fp_words ? cfa - (uintptr_t)rule.fp_words * WORD : 0;
    /* Marks rely on slots that lie inside the frame, and on an FP that is used being saved. */
    if (!rule.pc_words || pc_slot < sp || (visit->input == USES_FP && !fp_slot) || (fp_slot && fp_slot < sp))
        walker->care.barrier = visit;
    if (!rule.pc_words) {
        if (!was_interrupted(walker, visit) || cfa < visit->sp ||
            (fp_slot && !can_read(walker, visit, fp_slot)))
            return give_up(walker, visit);
        pc_slot = (uintptr_t)arch_entry_return_slot(walker->care.context);
    } else if (cfa <= visit->sp) {
        return give_up(walker, visit);
    } else if (!is_known(walker, visit, pc_slot) || (fp_slot && !is_known(walker, visit, fp_slot))) {
        if (!can_cross(walker, visit, cfa, pc_slot, fp_slot))
            return give_up(walker, visit);
        walker->care.barrier = visit;
    }
    return arrive(walker, visit, cfa, (const uintptr_t *)pc_slot,
                  fp_slot ? (const uintptr_t *)fp_slot : visit->fp_slot);
}

static bool step_realigned(struct unwind_walker *walker, struct visit *visit, union rule rule)
{
    uintptr_t fp = *visit->fp_slot, cfa_slot = fp - (uintptr_t)rule.cfa_words * WORD;
    visit->input = USES_FP_AND_CFA_SLOT;
    visit->cfa_words = rule.cfa_words;
    if (!can_read(walker, visit, cfa_slot) || !can_read(walker, visit, fp))
        return give_up(walker, visit);
    uintptr_t cfa = *(const uintptr_t *)cfa_slot, pc_slot = cfa - (uintptr_t)rule.pc_words * WORD;
    if (cfa <= visit->sp || !can_read(walker, visit, pc_slot))
        return give_up(walker, visit);
    if (cfa_slot < visit->sp || fp >= cfa)
        walker->care.barrier = visit;
    return arrive(walker, visit, cfa, (const uintptr_t *)pc_slot, (const uintptr_t *)fp);
}

/* With only a lower bound of SP. The kernel points FP at a copy of the interrupted FP and link register,
 * somewhere above the context that has the same pair. Returns 0 if there is none. */
static uintptr_t search_signal_context(const struct visit *visit)
{
    uintptr_t start = (visit->sp & -(uintptr_t)STACK_ALIGNMENT) + ARCH_SIGNAL_CONTEXT, fp = *visit->fp_slot;
    if (fp - start > LARGEST_GUESSED_FRAME || !memory_is_readable(start, fp - start + 2 * WORD))
        return 0;
    for (; (uintptr_t)arch_register((const ucontext_t *)start, ARCH_PC) < fp; start += STACK_ALIGNMENT)
        if (memcmp(arch_register((const ucontext_t *)start, ARCH_FP), (const void *)fp, 2 * WORD) == 0)
            return start;
    return 0;
}

static bool step_through_signal(struct unwind_walker *walker, struct visit *visit)
{
    bool inexact = !ARCH_CALL_WORDS && visit->sp & SP_INEXACT;
    uintptr_t start = inexact ? search_signal_context(visit) : visit->sp + ARCH_SIGNAL_CONTEXT;
    const ucontext_t *context = (const ucontext_t *)start;
    uintptr_t last = (uintptr_t)arch_register(context, ARCH_PC);
    walker->care.barrier = visit;
    if (!can_read(walker, visit, start) || !can_read(walker, visit, last))
        return end(walker, true);
    visit[-1] = (struct visit){ .pc = *arch_register(context, ARCH_PC) + 1,
                                .sp = *arch_register(context, ARCH_SP),
                                .pc_slot = &walker->pc,
                                .fp_slot = arch_register(context, ARCH_FP) };
    walker->care.base = visit - 1;
    walker->care.context = context;
    step_onto_stack(walker, visit[-1].sp);
    return true;
}

struct full_step {
    const struct unwind_walker *walker;
    const struct visit *visit;
    struct tables_frame caller;
    bool done;
};

static bool replay(struct full_step *step, const struct visit *from)
{
    const ucontext_t *context = was_interrupted(step->walker, from) ? step->walker->care.context : NULL;
    step->caller = (struct tables_frame){ from->pc - 1, from->sp, *from->fp_slot, context };
    return tables_step(&step->caller, from - step->visit + 1);
}

/* A walk follows only SP and FP. If the table needs another register, libunwind recovers it from further in.
 */
static void take_full_step(void *argument)
{
    struct full_step *step = argument;
    const struct visit *base = step->walker->care.base;
    step->done = replay(step, step->visit) ||
                 (base != step->visit && base - step->visit < LONGEST_REPLAY && replay(step, base));
}

static bool step_in_full(struct unwind_walker *walker, struct visit *visit)
{
    struct full_step step = { .walker = walker, .visit = visit };
    walker->care.barrier = visit;
    if (!gate_run(walker->care.patience, take_full_step, &step) || !step.done)
        return end(walker, true);
    if (!step.caller.pc)
        return end(walker, false);
    walker->care.full_fp = step.caller.fp;
    visit[-1] = (struct visit){ .pc = arch_strip_signature(step.caller.pc),
                                .sp = step.caller.sp,
                                .pc_slot = &walker->pc,
                                .fp_slot = &walker->care.full_fp };
    step_onto_stack(walker, step.caller.sp);
    return true;
}

static bool code_is(uintptr_t address, bool (*test)(const uint8_t *code))
{
    return memory_is_readable(address, ARCH_CODE_BYTES) && test((const uint8_t *)address);
}

static bool may_be_code(const struct unwind_walker *walker, uintptr_t pc)
{
    return pc >= LOWEST_CODE && pc >> 48 == 0 && !is_own(walker, pc);
}

/* For code without a table, whose FP may hold anything. */
static bool step_by_frame_pointer(struct unwind_walker *walker, struct visit *visit, union rule rule)
{
    struct care *care = &walker->care;
    uintptr_t fp = *visit->fp_slot, sp = visit->sp & ~(uintptr_t)SP_INEXACT;
    bool interrupted = was_interrupted(walker, visit), follows_guess = care->doubtful && care->base == visit;
    care->doubtful = true;
    visit->input = USES_FP;
    if (interrupted && code_is(visit->pc - 1, arch_is_frameless)) {
        union rule entry = { .cfa_words = ARCH_CALL_WORDS, .pc_words = ARCH_CALL_WORDS };
        care->barrier = visit;
        return step_by_offset(walker, visit, entry);
    }
    if (!fp && follows_guess && !interrupted && rule.module) {
        care->barrier = visit; /* A chain of frame pointers that ends properly, as Go's do. */
        return end(walker, false);
    }
    uintptr_t room = is_own(walker, sp) ? walker->own.high - WORD - sp : LARGEST_GUESSED_FRAME;
    if (!fp || fp % WORD || fp - sp >= room)
        return end(walker, true);
    const uintptr_t *record = (const uintptr_t *)fp;
    if (!can_read(walker, visit, fp) || !can_read(walker, visit, fp + WORD) ||
        !may_be_code(walker, arch_strip_signature(record[1])))
        return give_up(walker, visit);
    care->base = visit - 1;
    care->context = NULL;
    return arrive(walker, visit, (fp + 2 * WORD) | (ARCH_CALL_WORDS ? 0 : SP_INEXACT), &record[1],
                  &record[0]);
}

static bool module_can_be_trusted(struct unwind_walker *walker, const struct visit *visit, union rule rule,
                                  uint64_t trusted)
{
    const struct module *module = &modules[rule.module];
    struct care *care = &walker->care;
    if (module->life == MODULE_LASTING || (module->life == MODULE_OPENED && trusted & RULE_PLAIN))
        return true;
    care->barrier = visit;
    if (module != care->checked &&
        ((care->doubtful && modules_are_unloading()) || !module_is_current(module, visit->pc - 1)))
        return false;
    care->checked = module;
    return true;
}

static union rule rule_for(struct unwind_walker *walker, const struct visit *visit, uint64_t trusted)
{
    union rule rule = rules_find(visit->pc);
    if (rule.kind != RULE_UNKNOWN && module_can_be_trusted(walker, visit, rule, trusted))
        return rule;
    /* Generated code is not remembered: a library may take its place. */
    if (!modules_cover(visit->pc - 1))
        return (union rule){ .kind = ARCH_LINK >= 0 && code_is(visit->pc, arch_is_sigreturn)
                                         ? RULE_SIGNAL
                                         : RULE_NO_TABLE };
    rule = learn_rule(visit->pc, walker->care.patience, walker->care.doubtful);
    if (modules[rule.module].life == MODULE_FLEETING)
        walker->care.barrier = visit;
    return rule;
}

/* The loader allocates before it maps a library. That is the moment to notice an unloading that bypassed
 * dlclose()'s hook, as one from an RTLD_DEEPBIND library does. */
static void notice_loader(struct unwind_walker *walker, const struct visit *visit)
{
    walker->care.barrier = visit;
    if (walker->care.patience == GATE_WAIT && modules_need_sweep())
        gate_run(GATE_WAIT, modules_sweep, NULL);
}

bool step_carefully(struct unwind_walker *walker, struct visit *visit, uint64_t trusted)
{
    union rule rule = rule_for(walker, visit, trusted);
    const struct module *module = &modules[rule.module];
    visit->frame = visit->pc - 1 + module->frame_offset;
    visit->input = USES_NOTHING_ELSE;
    if (visit == walker_innermost(walker) && module_is_loader(module))
        notice_loader(walker, visit);

    switch ((enum rule_kind)rule.kind) {
    case RULE_UNKNOWN:
        module = walker->care.doubtful ? modules_lasting_at(visit->pc - 1) : modules_known_at(visit->pc - 1);
        visit->frame += module ? module->frame_offset : 0;
        return give_up(walker, visit);
    case RULE_COROUTINE:
        visit->frame++; /* No call comes before it. */
        return end(walker, false);
    case RULE_FIRST:
        return end(walker, false);
    case RULE_SIGNAL:
        visit->frame++; /* Nor before this. */
        return step_through_signal(walker, visit);
    case RULE_FULL_STEP:
        return step_in_full(walker, visit);
    case RULE_NO_TABLE:
        return step_by_frame_pointer(walker, visit, rule);
    case RULE_REALIGNED:
        return step_realigned(walker, visit, rule);
    case RULE_OFFSET:
        break;
    }
    return step_by_offset(walker, visit, rule);
}
