/* step.c: the steps that plain rules leave: new addresses, odd frames, other stacks, and the end. */
#include "preload/unwind/lookup.h"
#include "preload/unwind/registry.h"
#include "preload/unwind/walker.h"

enum {
    LOWEST_CODE = 0x10000,
    LARGEST_GUESSED_FRAME = 256 * 1024, /* Outside the thread's own stack. */
    LONGEST_REPLAY = 64,                /* Frames that libunwind walks again to recover a register. */
    VERIFIED_BITS = 12,
};

/* Other stacks come and go unseen, so what is known of their pages cannot be kept. But a step that once led
 * from a return address and a CFA to a real caller has a true table, and is as safe whenever those two recur.
 * These are hashes of such pairs. */
static _Atomic uint64_t verified_steps[1 << VERIFIED_BITS];

static bool end(struct unwind_walker *walker, bool truncated)
{
    walker->slow.truncated = truncated;
    return false;
}

static bool is_own(const struct unwind_walker *walker, uintptr_t address)
{
    return address >= walker->own.low && address <= walker->own.high - WORD;
}

static bool is_known(const struct unwind_walker *walker, const struct frame *frame, uintptr_t address)
{
    return (address >= page_start(frame->sp) && address < walker->slow.high &&
            walker->slow.high - address >= WORD && walker->slow.high > frame->sp) ||
           is_own(walker, address);
}

static bool can_read(const struct unwind_walker *walker, const struct frame *frame, uintptr_t address)
{
    return is_known(walker, frame, address) || memory_is_readable(address, WORD);
}

static struct registers registers_of(const struct unwind_walker *walker, const struct frame *frame)
{
    const ucontext_t *context = walker->slow.base == frame ? walker->slow.context : NULL;
    return (struct registers){ frame->pc, frame->sp, *frame->fp_slot, context };
}

static struct reader reader_of(const struct unwind_walker *walker, const struct frame *frame)
{
    struct reader stack = { .move = memory_move };
    if (walker->slow.high > frame->sp)
        memory_show(&stack, page_start(frame->sp), walker->slow.high);
    return stack;
}

void step_onto_stack(struct unwind_walker *walker, uintptr_t sp)
{
    if (own_stack_reaches(&walker->own, sp))
        walker->slow.high = walker->own.high;
    else
        walker->slow.high = memory_is_readable(sp, 1) ? page_start(sp) + PAGE : sp;
}

static bool give_up(struct unwind_walker *walker, const struct frame *frame)
{
    walker->slow.barrier = frame;
    return end(walker, true);
}

static bool can_read_slots(struct unwind_walker *walker, const struct frame *frame, uintptr_t cfa,
                           uintptr_t pc_slot, uintptr_t fp_slot)
{
    uint64_t hash = ((frame->pc * 0x9e3779b97f4a7c15) ^ cfa) * 0xff51afd7ed558ccd;
    _Atomic uint64_t *verified = &verified_steps[hash >> (64 - VERIFIED_BITS)];
    bool exact = walker->slow.lock_mode == UNWIND_WAIT && !walker->slow.is_guess && !walker->slow.context;
    if (exact && atomic_load_explicit(verified, memory_order_relaxed) == hash)
        return true;
    if (!can_read(walker, frame, pc_slot) || (fp_slot && !can_read(walker, frame, fp_slot)))
        return false;
    enum rule_kind next = rules_find(arch_strip_signature(*(const uintptr_t *)pc_slot)).kind;
    if (exact && next != RULE_UNKNOWN && next != RULE_NO_TABLE)
        atomic_store_explicit(verified, hash, memory_order_relaxed);
    return true;
}

/* Begins the caller's frame, if its slots can be read. */
ALWAYS_INLINE bool arrive(struct unwind_walker *walker, struct frame *frame, struct caller caller)
{
    uintptr_t cfa = caller.sp, pc_slot = caller.pc_slot, fp_slot = caller.fp_slot;
    uintptr_t sp = frame->sp & ~(uintptr_t)SP_INEXACT;
    /* Cached frames rely on slots that lie inside the frame, and on an FP that is used being saved. */
    if (pc_slot < sp || (fp_slot ? fp_slot - sp >= cfa - sp : frame->input != USES_NOTHING_ELSE))
        walker->slow.barrier = frame;
    if (ARCH_LINK >= 0 && !pc_slot) {
        if (fp_slot && !can_read(walker, frame, fp_slot))
            return give_up(walker, frame);
        pc_slot = (uintptr_t)arch_entry_return_slot(walker->slow.context);
    } else if (!is_known(walker, frame, pc_slot) || (fp_slot && !is_known(walker, frame, fp_slot))) {
        if (!can_read_slots(walker, frame, cfa, pc_slot, fp_slot))
            return give_up(walker, frame);
        walker->slow.barrier = frame;
    }
    frame[-1] = (struct frame){ .pc = arch_strip_signature(*(const uintptr_t *)pc_slot),
                                .sp = cfa,
                                .pc_slot = (const uintptr_t *)pc_slot,
                                .fp_slot = fp_slot ? (const uintptr_t *)fp_slot : frame->fp_slot };
    if (cfa > walker->slow.high) {
        uintptr_t page = page_start(pc_slot);
        walker->slow.high = page == page_start(cfa - 1) ? page + PAGE : cfa;
        if (!is_own(walker, cfa))
            walker->slow.barrier = frame;
    }
    return true;
}

static bool follow_offset(struct unwind_walker *walker, struct frame *frame, union rule rule)
{
    struct registers registers = registers_of(walker, frame);
    struct caller caller;
    frame->input = offset_uses_fp(&registers, rule) ? USES_FP : USES_NOTHING_ELSE;
    return step_by_offset(&registers, rule, &caller) ? arrive(walker, frame, caller) : give_up(walker, frame);
}

static __attribute__((noinline)) bool follow_realigned(struct unwind_walker *walker, struct frame *frame,
                                                       union rule rule)
{
    struct registers registers = registers_of(walker, frame);
    struct reader stack = reader_of(walker, frame);
    struct caller caller;
    frame->input = USES_FP_AND_CFA_SLOT;
    frame->cfa_words = rule.cfa_words;
    if (registers.fp - (uintptr_t)rule.cfa_words * WORD < registers.sp)
        walker->slow.barrier = frame;
    return step_realigned(&stack, &registers, rule, &caller) ? arrive(walker, frame, caller)
                                                             : give_up(walker, frame);
}

static __attribute__((noinline)) bool follow_signal(struct unwind_walker *walker, struct frame *frame)
{
    struct registers registers = registers_of(walker, frame);
    struct reader stack = reader_of(walker, frame);
    struct caller caller;
    uintptr_t pc, fp;
    walker->slow.barrier = frame;
    walker->slow.is_interrupted = true;
    if (!step_through_signal(&stack, &registers, &caller) || !reader_word(&stack, caller.pc_slot, &pc) ||
        !reader_word(&stack, caller.fp_slot, &fp))
        return end(walker, true);
    frame[-1] = (struct frame){
        .pc = pc + 1, .sp = caller.sp, .pc_slot = &walker->pc, .fp_slot = (const uintptr_t *)caller.fp_slot
    };
    walker->slow.base = frame - 1;
    walker->slow.context = (const ucontext_t *)caller.context;
    step_onto_stack(walker, caller.sp);
    return true;
}

struct full_step {
    const struct unwind_walker *walker;
    const struct frame *frame;
    struct registers caller;
    bool done;
};

static struct image *find_image(struct address_space *space, uintptr_t address)
{
    (void)space;
    const struct module *module = modules_find(address);
    return module ? module_image(module, false) : registry_image();
}

static bool replay(struct full_step *step, const struct frame *from)
{
    struct address_space space = { reader_of(step->walker, step->frame), find_image };
    step->caller = registers_of(step->walker, from);
    return tables_step(&space, &step->caller, from - step->frame + 1);
}

/* A walk follows only SP and FP. If the table needs another register, libunwind recovers it from further in.
 */
static void take_full_step(void *argument)
{
    struct full_step *step = argument;
    const struct frame *base = step->walker->slow.base;
    step->done = replay(step, step->frame) ||
                 (base != step->frame && base - step->frame < LONGEST_REPLAY && replay(step, base));
}

static __attribute__((noinline)) bool follow_table(struct unwind_walker *walker, struct frame *frame)
{
    struct full_step step = { .walker = walker, .frame = frame };
    walker->slow.barrier = frame;
    if (!unwind_lock_run(walker->slow.lock_mode, take_full_step, &step) || !step.done)
        return end(walker, true);
    if (!step.caller.pc)
        return end(walker, false);
    walker->slow.full_fp = step.caller.fp;
    frame[-1] = (struct frame){
        .pc = step.caller.pc, .sp = step.caller.sp, .pc_slot = &walker->pc, .fp_slot = &walker->slow.full_fp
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

static __attribute__((noinline)) bool follow_frame_pointer(struct unwind_walker *walker, struct frame *frame,
                                                           union rule rule)
{
    struct slow_path *slow = &walker->slow;
    struct registers registers = registers_of(walker, frame);
    struct caller caller;
    bool follows_guess = slow->is_guess && slow->base == frame;
    slow->is_guess = true;
    frame->input = USES_FP;
    if (registers.context && code_is(frame->pc - 1, arch_is_frameless)) {
        slow->barrier = frame;
        return follow_offset(walker, frame, step_rule_for_size(0));
    }
    /* A trampoline, as of `python -X perf`. */
    uint32_t bytes = !registers.context && !rule.module && memory_is_readable(frame->pc, ARCH_CODE_BYTES)
                         ? arch_bytes_to_return((const uint8_t *)frame->pc)
                         : 0;
    if (bytes)
        return follow_offset(walker, frame, step_rule_for_size(bytes));
    if (!registers.fp && follows_guess && !registers.context && rule.module) {
        slow->barrier = frame; /* A chain of frame pointers that ends properly, as Go's do. */
        return end(walker, false);
    }
    uintptr_t sp = registers.sp & ~(uintptr_t)SP_INEXACT;
    uintptr_t room = is_own(walker, sp) ? walker->own.high - WORD - sp : LARGEST_GUESSED_FRAME;
    if (!step_by_frame_pointer(&registers, room, &caller))
        return end(walker, true);
    if (!arrive(walker, frame, caller) || !may_be_code(walker, frame[-1].pc))
        return give_up(walker, frame);
    slow->base = frame - 1;
    slow->context = NULL;
    return true;
}

static bool module_can_be_trusted(struct unwind_walker *walker, const struct frame *frame, union rule rule,
                                  uint64_t trusted)
{
    const struct module *module = &modules[rule.module];
    struct slow_path *slow = &walker->slow;
    if (module->lifetime == MODULE_PERMANENT || (module->lifetime == MODULE_DLOPENED && trusted & RULE_PLAIN))
        return true;
    slow->barrier = frame;
    if (module != slow->checked &&
        ((slow->is_guess && modules_are_unloading()) || !module_is_current(module, frame->pc - 1)))
        return false;
    slow->checked = module;
    return true;
}

static union rule rule_for(struct unwind_walker *walker, const struct frame *frame, uint64_t trusted)
{
    union rule rule = rules_find(frame->pc);
    if (rule.kind != RULE_UNKNOWN && module_can_be_trusted(walker, frame, rule, trusted))
        return rule;
    bool is_generated = !modules_cover(frame->pc - 1);
    if (is_generated && rule.kind != RULE_UNKNOWN && !rule.module)
        return rule;
    /* Generated code without a table is not remembered: a library may take its place. */
    if (is_generated && !registry_covers(frame->pc - 1))
        return (union rule){ .kind = ARCH_LINK >= 0 && code_is(frame->pc, arch_is_sigreturn)
                                         ? RULE_SIGNAL
                                         : RULE_NO_TABLE };
    rule = lookup_rule(frame->pc, walker->slow.lock_mode, walker->slow.is_guess);
    if (is_generated || modules[rule.module].lifetime == MODULE_ICONV)
        walker->slow.barrier = frame;
    return rule;
}

/* The loader allocates before it maps a library. That is the moment to notice an unloading that bypassed
 * dlclose()'s hook, as one from an RTLD_DEEPBIND library does. */
static void notice_loader(struct unwind_walker *walker, const struct frame *frame)
{
    walker->slow.barrier = frame;
    if (walker->slow.lock_mode == UNWIND_WAIT && modules_need_sweep())
        unwind_lock_run(UNWIND_WAIT, modules_sweep, NULL);
}

bool step_slowly(struct unwind_walker *walker, struct frame *frame, uint64_t trusted)
{
    union rule rule = rule_for(walker, frame, trusted);
    const struct module *module = &modules[rule.module];
    frame->id = frame->pc - 1 + module->frame_offset;
    frame->input = USES_NOTHING_ELSE;
    if (frame == walker_innermost(walker) && module_is_loader(module))
        notice_loader(walker, frame);

    switch ((enum rule_kind)rule.kind) {
    case RULE_UNKNOWN:
        module =
            walker->slow.is_guess ? modules_permanent_at(frame->pc - 1) : modules_known_at(frame->pc - 1);
        frame->id += module ? module->frame_offset : 0;
        return give_up(walker, frame);
    case RULE_COROUTINE:
        frame->id++; /* No call comes before it. */
        return end(walker, false);
    case RULE_FIRST:
        return end(walker, false);
    case RULE_SIGNAL:
        frame->id++; /* Nor before this. */
        return follow_signal(walker, frame);
    case RULE_FULL_STEP:
        return follow_table(walker, frame);
    case RULE_NO_TABLE:
        return follow_frame_pointer(walker, frame, rule);
    case RULE_REALIGNED:
        return follow_realigned(walker, frame, rule);
    case RULE_OFFSET:
        break;
    }
    return follow_offset(walker, frame, rule);
}
