#include "symbolize/support/values.h"

#include <sys/param.h>

enum { WORD = 8, VECTOR = 16, ADD = 0, AND = 4, SUB = 5, XOR = 6, CMP = 7, NOP = 0x90 };

struct step {
    struct values *values;
    const struct x86_instruction *it;
    struct touch touch;
    int reg, rm; /* The registers that ModRM names. `rm` is -1 for memory. */
    int bytes;
};

static struct value constant(int32_t number)
{
    return (struct value){ .number = number, .kind = VALUE_CONSTANT };
}

static bool is_address(struct value value)
{
    return value.kind == VALUE_STACK || value.kind == VALUE_BLOCK;
}

static struct value mixed(struct value a, struct value b)
{
    bool is_field = a.kind == VALUE_FIELD || b.kind == VALUE_FIELD;
    uint8_t arguments = a.arguments | b.arguments;
    return (struct value){ .kind = is_field && !arguments ? VALUE_FIELD : VALUE_OTHER,
                           .arguments = arguments };
}

static struct value moved(struct value value, int64_t distance)
{
    int64_t offset = value.number + distance;
    if (!is_address(value))
        return mixed(value, value);
    bool is_known = value.number != ANYWHERE && offset > -ANYWHERE && offset < ANYWHERE;
    return (struct value){ .number = is_known ? (int32_t)offset : ANYWHERE, .kind = value.kind };
}

static struct value summed(struct value a, struct value b)
{
    return a.kind == VALUE_BLOCK || b.kind == VALUE_BLOCK
               ? (struct value){ .number = ANYWHERE, .kind = VALUE_BLOCK }
               : mixed(a, b);
}

static struct value either(struct value a, struct value b)
{
    if (a.kind == b.kind && a.number == b.number)
        return (struct value){ a.number, a.kind, a.arguments | b.arguments, a.is_leftover && b.is_leftover };
    if ((a.kind == VALUE_BLOCK) != (b.kind == VALUE_BLOCK))
        return a.kind == VALUE_BLOCK ? a : b;
    return summed(a, b);
}

static int find_slot(const struct values *values, int32_t offset)
{
    int index = 0;
    while (index < values->slot_count && values->slots[index].offset != offset)
        index++;
    return index;
}

static struct value load(const struct values *values, struct value address)
{
    if (address.kind != VALUE_STACK)
        return (struct value){ .kind = address.arguments || address.kind == VALUE_FIELD ? VALUE_FIELD : 0 };
    int index = find_slot(values, address.number);
    return index < values->slot_count ? values->slots[index].value : (struct value){ 0 };
}

/* False if there is no room. */
static bool set_slot(struct values *values, int32_t offset, struct value value)
{
    int index = find_slot(values, offset);
    if (index == values->slot_count && !value.kind && !value.arguments)
        return true;
    if (index == MOST_SLOTS)
        return false;
    values->slot_count += index == values->slot_count;
    values->slots[index] = (struct slot){ offset, value };
    return true;
}

struct touch values_store(struct values *values, struct value address, struct value value, int bytes)
{
    struct touch touch = { 0 };
    if (address.kind == VALUE_STACK && set_slot(values, address.number, value))
        return touch;
    if (address.kind == VALUE_BLOCK) {
        touch.end = MAX(moved(address, bytes).number, 0);
        touch.is_zeroing = value.kind == VALUE_CONSTANT && !value.number;
    }
    if (value.kind == VALUE_BLOCK)
        touch.end = MAX(touch.end, moved(value, 1).number);
    return touch;
}

static struct value address_of(const struct values *values, const struct x86_instruction *it)
{
    bool has_sib = (it->modrm & 7) == RSP;
    int base = (has_sib ? it->sib : it->modrm) & 7, index = (it->sib >> 3 & 7) | (it->rex & 2) << 2;
    struct value address = { 0 };
    if (it->modrm >> 6 || base != RBP)
        address = moved(values->registers[base | (it->rex & 1) << 3], it->displacement);
    return has_sib && index != RSP ? summed(address, values->registers[index]) : address;
}

static int rm_register(const struct x86_instruction *it)
{
    return it->modrm >> 6 == 3 ? (it->modrm & 7) | (it->rex & 1) << 3 : -1;
}

struct value values_operand(const struct values *values, const struct x86_instruction *instruction)
{
    int rm = rm_register(instruction);
    return rm < 0 ? load(values, address_of(values, instruction)) : values->registers[rm];
}

static struct value narrowed(const struct step *step, struct value value)
{
    value.is_leftover = false;
    return step->bytes < WORD && is_address(value) ? (struct value){ 0 } : value;
}

static void set_register(struct step *step, int number, struct value value)
{
    if (step->bytes == 1 && !step->it->rex && number >= RSP) /* %ah and the like. */
        number -= RSP;
    step->values->registers[number] = narrowed(step, value);
    step->values->fresh |= 1 << number;
}

static void set_operand(struct step *step, struct value value)
{
    if (step->rm >= 0)
        set_register(step, step->rm, value);
    else
        step->touch = values_store(step->values, address_of(step->values, step->it), narrowed(step, value),
                                   step->bytes);
}

/* Only an immediate moves an address by a known distance: a register may be a loop's counter. */
static struct value calculate(struct step *step, int operation, struct value a, struct value b,
                              bool is_immediate)
{
    struct value result = mixed(a, b);
    bool has_one_block = (a.kind == VALUE_BLOCK) != (b.kind == VALUE_BLOCK);
    if (is_immediate && (operation == ADD || operation == SUB))
        result = moved(a, operation == ADD ? b.number : -(int64_t)b.number);
    else if (operation == AND && a.kind == VALUE_STACK)
        result = a;
    else if (operation == AND && has_one_block && (!is_immediate || b.number < 0))
        result = (struct value){ .number = MOST_HEADER_BYTES / 2,
                                 .kind = VALUE_BLOCK }; /* Aligned, past room for a header. */
    else if (has_one_block && operation != AND)
        result = summed(a, b);
    step->touch.reached = result.kind == VALUE_BLOCK ? result.number : 0;
    return result;
}

static void follow_arithmetic(struct step *step, struct value reg, struct value operand)
{
    int opcode = step->it->opcode, operation = opcode < 0x40 ? opcode >> 3 : step->reg & 7;
    struct value immediate = constant(step->it->immediate), *rax = &step->values->registers[RAX];
    if (operation == CMP)
        step->values->has_tested_block = opcode >= 0x80 && operand.kind == VALUE_BLOCK && !immediate.number;
    else if (opcode >= 0x80)
        set_operand(step, calculate(step, operation, operand, immediate, true));
    else if (opcode & 4)
        set_register(step, RAX, calculate(step, operation, *rax, immediate, true));
    else if (step->reg == step->rm && operation != ADD)
        set_operand(step, operation == XOR || operation == SUB ? constant(0) : (struct value){ 0 });
    else if (opcode & 2)
        set_register(step, step->reg, calculate(step, operation, reg, operand, false));
    else
        set_operand(step, calculate(step, operation, operand, reg, false));
}

static void push(struct step *step, struct value value)
{
    struct value *sp = &step->values->registers[RSP];
    *sp = moved(*sp, -WORD);
    step->touch = values_store(step->values, *sp, value, WORD);
}

static void pop(struct step *step, int number)
{
    struct values *values = step->values;
    struct value value = load(values, values->registers[RSP]);
    values_store(values, values->registers[RSP], (struct value){ 0 }, WORD);
    values->registers[RSP] = moved(values->registers[RSP], WORD);
    step->bytes = WORD;
    set_register(step, number, value);
}

/* movs and stos. */
static void follow_string(struct step *step)
{
    struct value *registers = step->values->registers;
    struct value address = summed(registers[RDI], registers[RCX]);
    step->touch = values_store(step->values, address,
                               step->it->opcode >= 0xaa ? registers[RAX] : (struct value){ 0 }, step->bytes);
    registers[RDI] = registers[RCX] = (struct value){ 0 };
}

/* Those that the low bit of the opcode makes one byte wide. */
static void follow_sized(struct step *step, struct value reg, struct value operand)
{
    int opcode = step->it->opcode & ~1, group = step->reg & 7;
    struct value *registers = step->values->registers;
    step->bytes = step->it->opcode & 1 ? step->bytes : 1;
    if (opcode < 0x40 || opcode == 0x80 || opcode == 0x82) {
        follow_arithmetic(step, reg, operand);
    } else if (opcode == 0x84) { /* test */
        step->values->has_tested_block = step->reg == step->rm && reg.kind == VALUE_BLOCK;
    } else if (opcode == 0x86) { /* xchg */
        set_operand(step, reg);
        set_register(step, step->reg, operand);
    } else if (opcode == 0x88) {
        set_operand(step, reg);
        registers[step->reg].is_leftover |=
            step->rm < 0 && address_of(step->values, step->it).kind == VALUE_STACK;
    } else if (opcode == 0x8a) {
        set_register(step, step->reg, operand);
    } else if (opcode == 0xc6) {
        set_operand(step, constant(step->it->immediate));
    } else if (opcode == 0xa4 || opcode == 0xaa) {
        follow_string(step);
    } else if (opcode == 0xf6 && group >= 4) { /* mul and div */
        struct value result = mixed(registers[RAX], operand);
        set_register(step, RAX, result);
        set_register(step, RDX, result);
    } else if (opcode == 0xfe && group < 2) { /* inc and dec */
        set_operand(step, moved(operand, group ? -1 : 1));
    } else if (opcode == 0xfe && group == 6) {
        push(step, operand);
    } else if (opcode == 0xc0 || opcode == 0xd0 ||
               (opcode == 0xf6 && group >= 2)) { /* Shifts, not and neg. */
        set_operand(step, mixed(operand, operand));
    } else if (opcode == 0xd2) {
        set_operand(step, mixed(operand, registers[RCX]));
    }
}

static void follow_first_map(struct step *step, struct value reg, struct value operand)
{
    const struct x86_instruction *it = step->it;
    int opcode = it->opcode, named = (opcode & 7) | (it->rex & 1) << 3;
    struct value *registers = step->values->registers;
    if (opcode >> 3 == 0x50 >> 3) {
        push(step, registers[named]);
    } else if (opcode == 0x68 || opcode == 0x6a) {
        push(step, constant(it->immediate));
    } else if (opcode >> 3 == 0x58 >> 3) {
        pop(step, named);
    } else if (opcode == 0xc9) { /* leave */
        registers[RSP] = registers[RBP];
        pop(step, RBP);
    } else if (opcode == 0x8d) { /* lea */
        set_register(step, step->reg, address_of(step->values, it));
        step->touch.reached = registers[step->reg].kind == VALUE_BLOCK ? registers[step->reg].number : 0;
    } else if (opcode == 0x63 || opcode == 0x69 || opcode == 0x6b) { /* movslq and imul */
        set_register(step, step->reg, mixed(operand, operand));
    } else if (opcode >> 4 == 0xb) {
        step->bytes = opcode & 8 ? step->bytes : 1;
        set_register(step, named, constant(it->immediate));
    } else if (opcode >> 3 == NOP >> 3 && named != RAX) { /* xchg */
        struct value old = registers[named];
        set_register(step, named, registers[RAX]);
        set_register(step, RAX, old);
    } else if (opcode == NOP && it->size == 1) { /* Without -O, gcc ends a void function with one. */
        registers[RAX].is_leftover = true;
    } else if (opcode == 0x99) { /* cqo */
        set_register(step, RDX, (struct value){ 0 });
    } else if (opcode >> 3 == 0xd8 >> 3 && step->rm < 0) { /* x87 */
        set_operand(step, (struct value){ 0 });
    } else {
        follow_sized(step, reg, operand);
    }
}

/* Any use of the block by a vector instruction counts as filling it, and an address of it in a vector is
 * about to be stored. */
static void follow_vector(struct step *step, struct value operand)
{
    const struct x86_instruction *it = step->it;
    int last = it->last_opcode, map = it->map;
    struct value address = address_of(step->values, it);
    if (step->rm < 0 && address.kind == VALUE_BLOCK)
        step->touch = values_store(step->values, address, (struct value){ 0 }, VECTOR);
    bool reads_word = step->rm < 0 || (map == 1 && last == 0x6e) || (map == 3 && last == 0x22) ||
                      (map == 2 && last == 0x7c);
    if (reads_word && operand.kind == VALUE_BLOCK)
        step->touch.end = moved(operand, 1).number;
    if (map == 1 && (last == 0x2c || last == 0x2d || last == 0x50 || last == 0xd7))
        set_register(step, step->reg, (struct value){ 0 });
    else if (map == 1 && last == 0x7e && step->rm >= 0 && step->bytes == WORD)
        set_register(step, step->rm, (struct value){ 0 });
    else if (map >= 2 && last >= 0xf0) /* shlx and the like. */
        set_register(step, step->reg, mixed(operand, operand));
}

static void follow_second_map(struct step *step, struct value reg, struct value operand)
{
    int opcode = step->it->last_opcode;
    if (opcode >> 4 == 4) { /* cmov */
        set_register(step, step->reg, either(reg, operand));
    } else if (opcode >> 4 == 9) { /* set */
        step->bytes = 1;
        set_operand(step, (struct value){ 0 });
    } else if (opcode == 0xaf) { /* imul */
        set_register(step, step->reg, mixed(reg, operand));
    } else if (opcode >= 0xb6 && opcode <= 0xbf && opcode != 0xba && opcode != 0xbb) { /* movzx, bsr... */
        set_register(step, step->reg, mixed(operand, operand));
    } else if (opcode >> 1 == 0xb0 >> 1 || opcode >> 1 == 0xc0 >> 1) { /* cmpxchg and xadd */
        set_operand(step, summed(reg, operand));
        set_register(step, opcode >= 0xc0 ? step->reg : RAX, (struct value){ 0 });
    } else if (opcode >> 3 != 0x18 >> 3 && opcode != 0x0d && step->it->has_modrm) { /* Not a hint. */
        follow_vector(step, operand);
    }
}

struct touch values_step(struct values *values, const struct x86_instruction *instruction)
{
    struct step step = { .values = values,
                         .it = instruction,
                         .reg = (instruction->modrm >> 3 & 7) | (instruction->rex & 4) << 1,
                         .rm = rm_register(instruction),
                         .bytes = instruction->rex & 8 ? WORD : WORD / 2 };
    struct value reg = values->registers[step.reg], operand = values_operand(values, instruction);
    int opcode = instruction->opcode;
    /* Moves and pops may stand between a test and its jump. */
    values->has_tested_block &= (opcode >= 0x88 && opcode <= 0x8d) || opcode >> 4 == 5 || opcode >> 4 == 0xb;
    if (opcode < X86_SECOND_MAP)
        follow_first_map(&step, reg, operand);
    else if (opcode < X86_OTHER_MAP)
        follow_second_map(&step, reg, operand);
    else if (instruction->has_modrm)
        follow_vector(&step, operand);
    return step.touch;
}

static inline bool is_same(struct value a, struct value b)
{
    return a.kind == b.kind && a.number == b.number && a.arguments == b.arguments &&
           a.is_leftover == b.is_leftover;
}

static inline bool join(struct value *value, struct value other)
{
    struct value old = *value;
    if (is_same(old, other)) /* Most are. */
        return false;
    *value = either(old, other);
    return !is_same(*value, old);
}

bool values_join(struct values *values, const struct values *other)
{
    bool changed = (values->fresh & ~other->fresh) || values->has_tested_block > other->has_tested_block;
    values->fresh &= other->fresh;
    values->has_tested_block &= other->has_tested_block;
    for (int i = 0; i < REGISTER_COUNT; i++)
        changed |= join(&values->registers[i], other->registers[i]);
    for (const struct slot *slot = other->slots; slot < other->slots + other->slot_count; slot++)
        if (find_slot(values, slot->offset) == values->slot_count && values->slot_count < MOST_SLOTS)
            values->slots[values->slot_count++] = (struct slot){ .offset = slot->offset };
    for (struct slot *slot = values->slots; slot < values->slots + values->slot_count; slot++)
        changed |=
            join(&slot->value, load(other, (struct value){ .number = slot->offset, .kind = VALUE_STACK }));
    return changed;
}

bool values_hold(const struct values *values, unsigned registers, enum value_kind kind)
{
    for (; registers; registers &= registers - 1)
        if (values->registers[__builtin_ctz(registers)].kind == kind)
            return true;
    return false;
}

bool values_have_block(const struct values *values)
{
    for (int i = 0; i < values->slot_count; i++)
        if (values->slots[i].value.kind == VALUE_BLOCK)
            return true;
    return values_hold(values, (1 << REGISTER_COUNT) - 1, VALUE_BLOCK);
}
