#include "symbolize/elf/branches.h"

#include "symbolize/elf/layout.h"
#include "symbolize/support/aarch64.h"

enum {
    DIRECT_CALL_BYTES = 5,
    SLOT_CALL_BYTES = 6,
    MOST_RETPOLINE_BYTES = 32,
    MOST_CASES = 4096,
    NO_REGISTER = -1
};

struct step {
    enum { STEP_OTHER, STEP_CALL, STEP_JUMP } kind;
    uint8_t size;
    uint64_t target, slot;
    int through, sum; /* The register that it jumps by, and the one that it adds another to. */

    /* Only on x86-64. */
    bool is_conditional;
    int base, loads;          /* The register that it adds, and the one that it sets to `constant`. */
    uint64_t constant, cases; /* The second is how many values it lets through, if it may bound a `switch`. */
};

static struct step x86_64_step(struct machine *code, uint64_t address)
{
    struct x86_instruction it = machine_at(code, address);
    struct step step = { .size = it.size, .through = NO_REGISTER, .sum = NO_REGISTER, .loads = NO_REGISTER };
    int operand = it.modrm >> 6 == 3 ? (it.modrm & 7) | (it.rex & 1) << 3 : NO_REGISTER;
    int field = it.modrm >> 3 & 7, other = field | (it.rex & 4) << 1;
    bool is_group = it.opcode == 0x80 || it.opcode == 0x81 || it.opcode == 0x83;
    if (it.opcode == 0x01) {
        step.sum = operand;
        step.base = other;
    } else if (it.opcode == 0x8d && (it.modrm & 0xc7) == 5) {
        step.loads = other;
        step.constant = address + it.size + it.displacement;
    } else if (is_group ? field == 4 || field == 7
                        : it.opcode == 0x25 || it.opcode == 0x3c || it.opcode == 0x3d) {
        step.cases = (uint64_t)it.immediate + 1; /* `and` or `cmp` */
    }
    step.is_conditional = x86_is_conditional(&it);
    if (!x86_is_call(&it) && !x86_is_jump(&it) && !step.is_conditional)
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
    struct step step = { STEP_JUMP, bytes ? AARCH64_BYTES : 0, .through = NO_REGISTER, .sum = NO_REGISTER,
                         .loads = NO_REGISTER };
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
    return (struct branch){ address, is_stub ? 0 : step->target, stub.name, BRANCH_PLAIN };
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

/* It calls past a loop of `pause`, and returns from there to where the pointer leads. */
static bool is_retpoline(struct machine *code, const struct step *step, uint64_t next)
{
    const uint8_t *bytes = step->kind == STEP_CALL && step->target - next < MOST_RETPOLINE_BYTES
                               ? machine_bytes(code, next)
                               : NULL;
    return bytes && code->processor == EM_X86_64 && bytes[0] == 0xf3 && bytes[1] == 0x90;
}

/* What the instructions so far say of a `switch`, which adds a table's entry to the table's address. */
struct table {
    uint64_t addresses[16]; /* By register. */
    uint64_t cases;         /* 0: not known. */
    int sum, base;
};

static void take_step(struct table *table, const struct step *step)
{
    if (step->loads != NO_REGISTER)
        table->addresses[step->loads] = step->constant;
    bool is_on_the_way = step->kind == STEP_OTHER || step->is_conditional;
    table->cases = step->cases ?: is_on_the_way ? table->cases : 0;
    table->sum = step->sum;
    table->base = step->base;
}

/* Appends a jump to a sum, unless it stays. On x86-64, some cases of a `switch` may lie in the
 * function's cold piece, and a sum need not come from a table at all. */
static void add_sum(struct machine *code, const struct table *table, struct span function, struct branch jump,
                    branch_list *exits)
{
    if (code->processor == EM_AARCH64)
        return;
    uint64_t first = table->addresses[table->base], count = 0;
    for (; first && count < MOST_CASES; count++) {
        struct cursor entry = layout_read(code->binary, first + count * sizeof(int32_t), sizeof(int32_t));
        jump.target = first + (int32_t)cursor_fixed(&entry, sizeof(int32_t));
        if (jump.target - function.start > function.end - function.start)
            break;
        if (count + 1 == table->cases)
            return;
    }
    jump.kind = count && count < MOST_CASES && !table->cases ? BRANCH_PAST_TABLE : BRANCH_PLAIN;
    jump.target = jump.kind == BRANCH_PAST_TABLE ? jump.target : 0;
    array_push(exits, jump);
}

void branches_find_exits(struct machine *code, uint64_t start, uint64_t end, branch_list *exits)
{
    struct table table = { .sum = NO_REGISTER };
    for (uint64_t address = start; address < end;) {
        struct step step = step_at(code, address);
        if (!step.size) {
            array_push(exits, (struct branch){ address, .kind = BRANCH_UNREAD });
            return;
        }
        bool is_first = address == start;
        address += step.size;
        if (is_retpoline(code, &step, address))
            array_push(exits, (struct branch){ address - 1, .kind = is_first ? BRANCH_THUNK : BRANCH_PLAIN });
        else if (table.sum != NO_REGISTER && step.kind == STEP_JUMP && step.through == table.sum)
            add_sum(code, &table, (struct span){ .start = start, .end = end },
                    (struct branch){ .address = address - 1 }, exits);
        else if (step.kind == STEP_JUMP && step.target - start >= end - start)
            array_push(exits, describe(code, &step, address - 1));
        take_step(&table, &step);
    }
}
