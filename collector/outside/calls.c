#include "collector/outside/calls.h"

#include "collector/outside/tables.h"

#include <sys/param.h>

enum {
    LONGEST_UNKNOWN_FUNCTION = 1 << 13,
    LONGEST_WRAPPER = 512, /* How much of a function is searched for its tail call. */
};

static uint64_t branch_target(struct target *target, struct branch branch)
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
    if (entry == function)
        return true;
    struct function called = target_function(target, entry + 1);
    size_t size = called.start != entry ? STUB_BYTES - ARCH_CALL_BYTES : MIN(called.length, LONGEST_WRAPPER);
    if (!target_read(target, entry, code, size + ARCH_JUMP_BYTES))
        return false;
    for (size_t at = 0; at < size; at += ARCH_CODE_STEP)
        if (branch_target(target, arch_jump_at(code + at, entry + at)) == function)
            return true;
    return false;
}

static struct branch call_before(struct target *target, uint64_t address)
{
    uint8_t code[WORD];
    return target_read(target, address - sizeof code, code, sizeof code)
               ? arch_call_before(code + sizeof code, address)
               : (struct branch){ BRANCH_NONE, 0 };
}

/* Where a PLT entry leads, or else the address itself. 0 if it cannot be read. */
static uint64_t past_stub(struct target *target, uint64_t entry)
{
    uint8_t code[ARCH_PLT_PREFIX_BYTES + ARCH_JUMP_BYTES + WORD];
    if (!entry || !target_read(target, entry, code, sizeof code))
        return 0;
    size_t prefix = arch_plt_prefix(code);
    return branch_target(target, arch_jump_at(code + prefix, entry + prefix)) ?: entry;
}

static enum verdict judge_call(struct target *target, uint64_t address, uint64_t function)
{
    struct branch call = call_before(target, address);
    if (call.kind == BRANCH_NONE) /* A signal handler returns to code that made no call. */
        return target_rule(target, address, false).kind == RULE_SIGNAL ? CALLS_UNKNOWN : CALLS_NOTHING;
    if (call.kind == BRANCH_UNKNOWN || !function)
        return CALLS_UNKNOWN;
    uint64_t entry = branch_target(target, call);
    if (function & INSIDE)
        return (function & ~INSIDE) - past_stub(target, entry) < LONGEST_UNKNOWN_FUNCTION ? CALLS_IT
                                                                                          : CALLS_ANOTHER;
    return leads_to(target, entry, function) ? CALLS_IT : CALLS_ANOTHER;
}

enum verdict calls_judge(struct target *target, uint64_t word, uint64_t function)
{
    uint64_t address = arch_strip_signature(word);
    const struct code *code = target_code(target, address - 1, false);
    if (!code || !code->module) /* Generated code changes. */
        return code ? judge_call(target, address, function) : CALLS_NOTHING;
    uint32_t *verdict = idmap_at(&target->verdicts, function, address);
    if (!*verdict)
        *verdict = judge_call(target, address, function);
    return *verdict;
}

uint64_t calls_function(struct target *target, uint64_t address)
{
    return past_stub(target, branch_target(target, call_before(target, address)));
}
