/* step.c: the steps that plain rules leave: new addresses, odd frames, other stacks, and the end. */
#include "preload/unwind/learn.h"
#include "preload/unwind/walker.h"

enum {
    LOWEST_CODE = 0x10000,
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

static struct registers registers_of(const struct unwind_walker *walker, const struct visit *visit)
{
    const ucontext_t *context = walker->care.base == visit ? walker->care.context : NULL;
    return (struct registers){ visit->pc, visit->sp, *visit->fp_slot, context };
}

static struct reader reader_of(const struct unwind_walker *walker, const struct visit *visit)
{
    struct reader stack = { .move = memory_move };
    if (walker->care.high > visit->sp)
        memory_show(&stack, page_start(visit->sp), walker->care.high);
    return stack;
}

void step_onto_stack(struct unwind_walker *walker, uintptr_t sp)
{
    if (own_stack_reaches(&walker->own, sp))
        walker->care.high = walker->own.high;
    else
        walker->care.high = memory_is_readable(sp, 1) ? page_start(sp) + PAGE : sp;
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

/* Begins the caller's visit, if its slots can be read. */
ALWAYS_INLINE bool arrive(struct unwind_walker *walker, struct visit *visit, struct caller caller)
{
    uintptr_t cfa = caller.sp, pc_slot = caller.pc_slot, fp_slot = caller.fp_slot;
    uintptr_t sp = visit->sp & ~(uintptr_t)SP_INEXACT;
    /* Marks rely on slots that lie inside the frame, and on an FP that is used being saved. */
    if (pc_slot < sp || (fp_slot ? fp_slot - sp >= cfa - sp : visit->input != USES_NOTHING_ELSE))
        walker->care.barrier = visit;
    if (ARCH_LINK >= 0 && !pc_slot) {
        if (fp_slot && !can_read(walker, visit, fp_slot))
            return give_up(walker, visit);
        pc_slot = (uintptr_t)arch_entry_return_slot(walker->care.context);
    } else if (!is_known(walker, visit, pc_slot) || (fp_slot && !is_known(walker, visit, fp_slot))) {
        if (!can_cross(walker, visit, cfa, pc_slot, fp_slot))
            return give_up(walker, visit);
        walker->care.barrier = visit;
    }
    visit[-1] = (struct visit){ .pc = arch_strip_signature(*(const uintptr_t *)pc_slot),
                                .sp = cfa,
                                .pc_slot = (const uintptr_t *)pc_slot,
                                .fp_slot = fp_slot ? (const uintptr_t *)fp_slot : visit->fp_slot };
    if (cfa > walker->care.high) {
        uintptr_t page = page_start(pc_slot);
        walker->care.high = page == page_start(cfa - 1) ? page + PAGE : cfa;
        if (!is_own(walker, cfa))
            walker->care.barrier = visit;
    }
    return true;
}

static bool follow_offset(struct unwind_walker *walker, struct visit *visit, union rule rule)
{
    struct registers frame = registers_of(walker, visit);
    struct caller caller;
    visit->input = offset_uses_fp(&frame, rule) ? USES_FP : USES_NOTHING_ELSE;
    return step_by_offset(&frame, rule, &caller) ? arrive(walker, visit, caller) : give_up(walker, visit);
}

static __attribute__((noinline)) bool follow_realigned(struct unwind_walker *walker, struct visit *visit,
                                                       union rule rule)
{
    struct registers frame = registers_of(walker, visit);
    struct reader stack = reader_of(walker, visit);
    struct caller caller;
    visit->input = USES_FP_AND_CFA_SLOT;
    visit->cfa_words = rule.cfa_words;
    if (frame.fp - (uintptr_t)rule.cfa_words * WORD < frame.sp)
        walker->care.barrier = visit;
    return step_realigned(&stack, &frame, rule, &caller) ? arrive(walker, visit, caller)
                                                         : give_up(walker, visit);
}

static __attribute__((noinline)) bool follow_signal(struct unwind_walker *walker, struct visit *visit)
{
    struct registers frame = registers_of(walker, visit);
    struct reader stack = reader_of(walker, visit);
    struct caller caller;
    uintptr_t pc, fp;
    walker->care.barrier = visit;
    if (!step_through_signal(&stack, &frame, &caller) || !reader_word(&stack, caller.pc_slot, &pc) ||
        !reader_word(&stack, caller.fp_slot, &fp))
        return end(walker, true);
    visit[-1] = (struct visit){
        .pc = pc + 1, .sp = caller.sp, .pc_slot = &walker->pc, .fp_slot = (const uintptr_t *)caller.fp_slot
    };
    walker->care.base = visit - 1;
    walker->care.context = (const ucontext_t *)caller.context;
    step_onto_stack(walker, caller.sp);
    return true;
}

struct full_step {
    const struct unwind_walker *walker;
    const struct visit *visit;
    struct registers caller;
    bool done;
};

static struct image *find_image(struct address_space *space, uintptr_t address)
{
    (void)space;
    const struct module *module = modules_find(address);
    return module ? module_image(module) : NULL;
}

static bool replay(struct full_step *step, const struct visit *from)
{
    struct address_space space = { reader_of(step->walker, step->visit), find_image };
    step->caller = registers_of(step->walker, from);
    return tables_step(&space, &step->caller, from - step->visit + 1);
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

static __attribute__((noinline)) bool follow_table(struct unwind_walker *walker, struct visit *visit)
{
    struct full_step step = { .walker = walker, .visit = visit };
    walker->care.barrier = visit;
    if (!gate_run(walker->care.patience, take_full_step, &step) || !step.done)
        return end(walker, true);
    if (!step.caller.pc)
        return end(walker, false);
    walker->care.full_fp = step.caller.fp;
    visit[-1] = (struct visit){
        .pc = step.caller.pc, .sp = step.caller.sp, .pc_slot = &walker->pc, .fp_slot = &walker->care.full_fp
    };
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

static __attribute__((noinline)) bool follow_frame_pointer(struct unwind_walker *walker, struct visit *visit,
                                                           union rule rule)
{
    struct care *care = &walker->care;
    struct registers frame = registers_of(walker, visit);
    struct caller caller;
    bool follows_guess = care->doubtful && care->base == visit;
    care->doubtful = true;
    visit->input = USES_FP;
    if (frame.context && code_is(visit->pc - 1, arch_is_frameless)) {
        union rule entry = { .cfa_words = ARCH_CALL_WORDS, .pc_words = ARCH_CALL_WORDS };
        care->barrier = visit;
        return follow_offset(walker, visit, entry);
    }
    if (!frame.fp && follows_guess && !frame.context && rule.module) {
        care->barrier = visit; /* A chain of frame pointers that ends properly, as Go's do. */
        return end(walker, false);
    }
    uintptr_t sp = frame.sp & ~(uintptr_t)SP_INEXACT;
    uintptr_t room = is_own(walker, sp) ? walker->own.high - WORD - sp : LARGEST_GUESSED_FRAME;
    if (!step_by_frame_pointer(&frame, room, &caller))
        return end(walker, true);
    if (!arrive(walker, visit, caller) || !may_be_code(walker, visit[-1].pc))
        return give_up(walker, visit);
    care->base = visit - 1;
    care->context = NULL;
    return true;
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
        return follow_signal(walker, visit);
    case RULE_FULL_STEP:
        return follow_table(walker, visit);
    case RULE_NO_TABLE:
        return follow_frame_pointer(walker, visit, rule);
    case RULE_REALIGNED:
        return follow_realigned(walker, visit, rule);
    case RULE_OFFSET:
        break;
    }
    return follow_offset(walker, visit, rule);
}
