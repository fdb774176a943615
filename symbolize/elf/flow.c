#include "symbolize/elf/flow.h"

#include <sys/param.h>

enum {
    WORD = 8,
    MOST_STEPS = 4000,
    MOST_STEPS_IN_HASTE = 300,
    MOST_DEPTH = 4,
    ARGUMENTS = 1 << RDI | 1 << RSI | 1 << RDX | 1 << RCX | 1 << R8 | 1 << R9,
    SCRATCH = ARGUMENTS | 1 << RAX | 1 << R10 | 1 << R11,
    IF_ZERO = 4,
    IF_NOT_ZERO = 5,
};

const uint8_t argument_registers[ARGUMENT_COUNT] = { RDI, RSI, RDX, RCX, R8, R9 };

static bool knows_frame(const struct flow *flow)
{
    return flow->goal == FLOW_CALLS || flow->goal == FLOW_BLOCK;
}

static void reach(struct flow *flow, uint64_t address, const struct values *values)
{
    if (flow->goal != FLOW_CALLS && (address == flow->source || !values_have_block(values)))
        return;
    uint32_t *id = idmap_at(&flow->point_ids, 0, address);
    bool is_new = !*id;
    if (is_new) {
        array_push(&flow->points, (struct point){ .address = address,
                                                  .instruction = machine_at(flow->code, address),
                                                  .values = *values });
        *id = flow->points.count;
    }
    struct point *point = &flow->points.items[*id - 1];
    /* Only a way that ran on after a call that never returns comes with another SP. */
    if (!is_new && (point->values.registers[RSP].number != values->registers[RSP].number ||
                    !values_join(&point->values, values)))
        return;
    if (!point->is_queued)
        array_push(&flow->queue, *id - 1);
    point->is_queued = true;
}

static void leave(struct flow *flow, const struct values *values)
{
    if (knows_frame(flow) && values->registers[RSP].number != flow->entry_sp)
        return;
    if (flow->returns)
        values_join(&flow->returned, values);
    else
        flow->returned = *values;
    flow->returns = true;
}

void flow_pass_call(struct values *values, struct callee callee)
{
    struct value *registers = values->registers, result = { 0 };
    /* It may round a size up. */
    if (callee.kind == CALLEE_LOCAL || callee.kind == CALLEE_INDIRECT)
        result.arguments =
            registers[RDI].arguments | (values->fresh & 1 << RSI ? registers[RSI].arguments : 0);
    if (callee.kind == CALLEE_MEMSET)
        result = registers[RDI];
    /* gcc leaves values in the registers that it knows a local function to spare. */
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (SCRATCH & 1 << i && (callee.kind != CALLEE_LOCAL || registers[i].kind == VALUE_BLOCK))
            registers[i] = (struct value){ 0 };
    registers[RAX] = result;
    registers[RAX].is_leftover = false;
    values->fresh = 0;
    values->has_tested_block = false;
}

/* Follows the block into a local function. Returns whether that comes back. */
static bool enter(struct flow *flow, struct values *values, struct callee callee, struct touch *touch)
{
    struct values given = *values;
    given.registers[RSP].number -= WORD;
    struct flow inner = {
        flow->code,          FLOW_BLOCK, flow->source, flow->source_is_indirect, .depth = flow->depth + 1,
        .steps = flow->steps
    };
    inner.entry_sp = given.registers[RSP].number;
    inner.failed = inner.depth > MOST_DEPTH;
    flow_follow(&inner, callee.address, &given);
    flow->steps = inner.steps;
    array_each(point, &inner.points)
        touch->end = MAX(touch->end, touch_filled(point->touch));
    if (inner.failed) {
        touch->end = values_hold(values, ARGUMENTS, VALUE_BLOCK) ? ANYWHERE : touch->end;
        flow_pass_call(values, callee);
    } else if (inner.returns) {
        *values = inner.returned;
        values->registers[RSP].number += WORD;
        values->registers[RAX].is_leftover = false;
        values->fresh = 0;
    }
    flow_free(&inner);
    return inner.failed || inner.returns;
}

static bool may_fill(const struct flow *flow, const struct values *values, struct callee callee)
{
    const struct value *registers = values->registers;
    switch (callee.kind) {
    case CALLEE_MEMSET:
        return registers[RDI].kind == VALUE_BLOCK &&
               (registers[RSI].kind != VALUE_CONSTANT || registers[RSI].number);
    case CALLEE_ALLOCATOR:
        return registers[RDI].kind == VALUE_BLOCK;
    case CALLEE_INDIRECT:
        /* An allocator that is a table of functions has one that takes a block alone, for its size. */
        if (flow->source_is_indirect && !(values->fresh & ARGUMENTS & ~(1 << RDI)))
            return false;
        return values_hold(values, ARGUMENTS, VALUE_BLOCK);
    case CALLEE_FOREIGN:
        return values_hold(values, ARGUMENTS, VALUE_BLOCK);
    default:
        return false;
    }
}

/* Returns whether the way goes on. */
static bool call(struct flow *flow, struct point *point, struct values *values)
{
    if (flow->goal == FLOW_GLANCE) {
        flow->is_guessing = true;
        if (values->registers[RDI].kind == VALUE_BLOCK)
            values->registers[RAX] = values->registers[RDI];
        return true;
    }
    struct callee callee =
        machine_callee(flow->code, &point->instruction, point->address + point->instruction.size);
    if (callee.kind == CALLEE_FATAL ||
        (callee.kind == CALLEE_FREE && values->registers[RDI].kind == VALUE_BLOCK))
        return false;
    if (flow->goal != FLOW_CALLS && callee.kind == CALLEE_LOCAL &&
        (values_hold(values, SCRATCH, VALUE_BLOCK) || values_hold(values, ARGUMENTS, VALUE_STACK)))
        return enter(flow, values, callee, &point->touch);
    point->touch.end = may_fill(flow, values, callee) ? ANYWHERE : 0;
    flow_pass_call(values, callee);
    return true;
}

bool flow_is_tail_call(struct flow *flow, const struct point *point)
{
    const struct x86_instruction *it = &point->instruction;
    if (!x86_is_jump(it) || it->opcode == 0xeb)
        return false;
    if (knows_frame(flow) && point->values.registers[RSP].number != flow->entry_sp)
        return false;
    return machine_callee(flow->code, it, point->address + it->size).kind != CALLEE_LOCAL;
}

/* A call that ends its function never returns. */
static bool ends_function(struct flow *flow, uint64_t next)
{
    const struct span *function = knows_frame(flow) ? machine_function(flow->code, next - 1) : NULL;
    return function && function->end == next;
}

static void step(struct flow *flow, uint32_t index)
{
    struct point point = flow->points.items[index];
    const struct x86_instruction *it = &point.instruction;
    struct values values = point.values;
    uint64_t next = point.address + it->size;
    int opcode = it->opcode;
    point.touch = (struct touch){ 0 };
    if (opcode == 0xc3) {
        leave(flow, &values);
    } else if (x86_is_call(it)) {
        if (!ends_function(flow, next) && call(flow, &point, &values))
            reach(flow, next, &values);
    } else if (flow_is_tail_call(flow, &point)) {
        if (call(flow, &point, &values))
            leave(flow, &values);
    } else if (x86_is_jump(it)) {
        struct callee target = opcode == 0xeb
                                   ? (struct callee){ CALLEE_LOCAL, .address = next + it->immediate }
                                   : machine_callee(flow->code, it, next);
        if (target.kind == CALLEE_LOCAL)
            reach(flow, target.address, &values);
        else /* A `switch`, whose cases are not found. */
            flow->failed |= flow->goal == FLOW_BLOCK;
    } else if (x86_is_conditional(it)) {
        /* Where the block is NULL, there is none to follow. */
        if (!values.has_tested_block || (opcode & 0xf) != IF_NOT_ZERO)
            reach(flow, next, &values);
        if (!values.has_tested_block || (opcode & 0xf) != IF_ZERO)
            reach(flow, next + it->immediate, &values);
    } else if (it->size && opcode != 0xf4 && opcode != 0xcc && opcode != (X86_SECOND_MAP | 0x0b)) {
        point.touch = values_step(&values, it);
        reach(flow, next, &values);
    }
    flow->points.items[index].touch = point.touch;
    flow->failed |= flow->goal != FLOW_TOUCHES && !flow->is_guessing && !point.touch.is_zeroing &&
                    point.touch.end > MOST_HEADER_BYTES;
}

void flow_follow(struct flow *flow, uint64_t address, const struct values *values)
{
    reach(flow, address, values);
    for (size_t i = 0; i < flow->queue.count && !flow->failed; i++) {
        flow->points.items[flow->queue.items[i]].is_queued = false;
        step(flow, flow->queue.items[i]);
        if (flow->goal == FLOW_GLANCE && flow->returned.registers[RAX].kind == VALUE_BLOCK &&
            !flow->returned.registers[RAX].is_leftover)
            return;
        flow->failed |= ++flow->steps > (knows_frame(flow) ? MOST_STEPS : MOST_STEPS_IN_HASTE);
    }
}

void flow_free(struct flow *flow)
{
    array_free(&flow->points);
    array_free(&flow->queue);
    idmap_free(&flow->point_ids);
}
