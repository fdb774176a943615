#include "symbolize/elf/branches.h"

#include "symbolize/support/aarch64.h"

enum { DIRECT_CALL_BYTES = 5, SLOT_CALL_BYTES = 6, NO_REGISTER = -1 };

struct step {
    enum { STEP_OTHER, STEP_CALL, STEP_JUMP } kind;
    uint8_t size;
    uint64_t target, slot;
    int through, sum; /* The register that it jumps by, and the one that it adds another to. */
};

static struct step x86_64_step(struct machine *code, uint64_t address)
{
    struct x86_instruction it = machine_at(code, address);
    struct step step = { .size = it.size, .through = NO_REGISTER, .sum = NO_REGISTER };
    int operand = it.modrm >> 6 == 3 ? (it.modrm & 7) | (it.rex & 1) << 3 : NO_REGISTER;
    if (it.opcode == 0x01)
        step.sum = operand;
    if (!x86_is_call(&it) && !x86_is_jump(&it) && !x86_is_conditional(&it))
        return step;
    step.kind = x86_is_call(&it) ? STEP_CALL : STEP_JUMP;
    if (it.opcode != 0xff)
        step.target = address + it.size + it.immediate;
    else if ((it.modrm & 0xc7) == 5)
        step.slot = address + it.size + it.displacement;
    else
        step.through = operand;
    return step;
}

static struct step aarch64_step(struct machine *code, uint64_t address)
{
    const uint8_t *bytes = address % AARCH64_BYTES ? NULL : machine_bytes(code, address);
    struct step step = { STEP_JUMP, bytes ? AARCH64_BYTES : 0, .through = NO_REGISTER, .sum = NO_REGISTER };
    uint32_t word = 0;
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    if (aarch64_find_target(word, address, &step.target)) {
        step.kind = aarch64_is_call(word) ? STEP_CALL : STEP_JUMP;
    } else if ((word & 0xfefff000) == 0xd61f0000) { /* br, with or without authentication */
        step.through = (int)(word >> 5 & 31);
    } else {
        step.kind = STEP_OTHER;
        step.sum = word >> 24 == 0x8b ? (int)(word & 31) : NO_REGISTER;
    }
    return step;
}

static struct step step_at(struct machine *code, uint64_t address)
{
    return code->processor == EM_AARCH64 ? aarch64_step(code, address) : x86_64_step(code, address);
}

static struct branch describe(struct machine *code, const struct step *step, uint64_t address)
{
    struct plt_target stub = { 0 };
    bool is_stub =
        step->slot ? plt_find_slot(&code->plt, step->slot, &stub) : plt_find(&code->plt, step->target, &stub);
    return (struct branch){ address, is_stub ? 0 : step->target, stub.name };
}

static bool find_call(struct machine *code, uint64_t address, uint8_t size, struct branch *call)
{
    struct step step = step_at(code, address + 1 - size);
    if (step.kind != STEP_CALL || step.size != size)
        return false;
    *call = describe(code, &step, address);
    return call->target || call->import;
}

bool branches_find_call(struct machine *code, uint64_t address, struct branch *call)
{
    if (code->processor == EM_AARCH64)
        return find_call(code, address, AARCH64_BYTES, call);
    return find_call(code, address, DIRECT_CALL_BYTES, call) ||
           find_call(code, address, SLOT_CALL_BYTES, call);
}

void branches_find_exits(struct machine *code, uint64_t start, uint64_t end, branch_list *exits)
{
    int sum = NO_REGISTER;
    for (uint64_t address = start; address < end;) {
        struct step step = step_at(code, address);
        if (!step.size)
            return;
        address += step.size;
        /* A `switch` adds a table's entry to its address, and jumps there. */
        bool stays = step.target - start < end - start || (sum != NO_REGISTER && step.through == sum);
        if (step.kind == STEP_JUMP && !stays)
            array_push(exits, describe(code, &step, address - 1));
        sum = step.sum;
    }
}
