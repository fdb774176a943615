#include "symbolize/wrappers.h"

#include <sys/param.h>

#include "symbolize/elf/flow.h"

enum { MOST_FUNCTION_BYTES = 2048, MOST_LINKS = 16, DIRECT_CALL_BYTES = 5, MOST_CALL_BYTES = 7 };

/* Beside the bits of arguments: at the end of the chain, the allocator is called through a pointer. */
enum { BY_POINTER = 1 << ARGUMENT_COUNT, ANY_SIZE = BY_POINTER - 1 };

struct wrappers {
    struct machine *code;
    struct idmap sizes; /* By a function's entry: as sizes_of(), plus one. */
    /* By its entry and the end of a call or a jump: the arguments by which that may pass a request on. */
    struct idmap calls;
    int links; /* Of the chain that is being followed. */
};

static const struct value block = { .kind = VALUE_BLOCK };

/* FP may be the frame's too, at a distance from SP that is not known. */
static const struct values after_any_call = {
    .registers = { [RAX] = { .kind = VALUE_BLOCK },
                   [RSP] = { .kind = VALUE_STACK },
                   [RBP] = { .number = 1 << 20, .kind = VALUE_STACK } },
};

struct wrappers *wrappers_create(struct machine *code)
{
    struct wrappers *wrappers = xcalloc(1, sizeof *wrappers);
    wrappers->code = code;
    return wrappers;
}

void wrappers_destroy(struct wrappers *wrappers)
{
    if (!wrappers)
        return;
    idmap_free(&wrappers->sizes);
    idmap_free(&wrappers->calls);
    free(wrappers);
}

static bool returns_block(const struct flow *flow)
{
    struct value result = flow->returned.registers[RAX];
    return !flow->failed && flow->returns && result.kind == VALUE_BLOCK && !result.is_leftover;
}

static bool hands_block_back(struct wrappers *wrappers, const struct point *call, struct callee callee,
                             bool is_by_pointer)
{
    struct values values = call->values;
    flow_pass_call(&values, callee);
    if (callee.kind == CALLEE_MEMALIGN)
        values_store(&values, call->values.registers[RDI], block, sizeof(uint64_t));
    else
        values.registers[RAX] = block;
    struct flow flow = { .code = wrappers->code,
                         .goal = FLOW_BLOCK,
                         .source = call->address,
                         .source_is_indirect = is_by_pointer };
    flow_follow(&flow, call->address + call->instruction.size, &values);
    int32_t header = flow.returned.registers[RAX].number;
    bool is_bare = returns_block(&flow) && header <= MOST_HEADER_BYTES;
    array_each(point, &flow.points)
        is_bare &= touch_filled(point->touch) <= MAX(header, 0);
    flow_free(&flow);
    return is_bare;
}

/* A callee that cannot be read is taken to have the form of malloc(size) or of alloc(context, size). */
static uint8_t guess_sizes(const struct point *call)
{
    const struct values *values = &call->values;
    struct value first = values->registers[RDI], second = values->registers[RSI];
    bool is_method = call->instruction.opcode == 0xff && first.kind == VALUE_FIELD &&
                     values_operand(values, &call->instruction).kind == VALUE_FIELD;
    if (!(values->fresh & 1 << RSI))
        return is_method ? 2 : 1;
    return second.kind == VALUE_CONSTANT || second.kind == VALUE_FIELD ? 0 : 1 | 2;
}

/* Those of the function that go into these of the call. */
static uint8_t arguments_in(const struct point *call, uint8_t bits)
{
    uint8_t passed = 0;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        passed |= bits & 1 << i ? call->values.registers[argument_registers[i]].arguments : 0;
    return passed;
}

/* The reverse: those of the call that any of the function's go into. */
static uint8_t holders_of_arguments(const struct point *call)
{
    uint8_t bits = 0;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        bits |= arguments_in(call, 1 << i) ? 1 << i : 0;
    return bits;
}

static uint8_t sizes_of(struct wrappers *wrappers, uint64_t entry);

/* Which of the function's arguments make the size in a call. 0 if the call passes no request on. */
static uint8_t sizes_passed(struct wrappers *wrappers, const struct point *call)
{
    struct callee callee =
        machine_callee(wrappers->code, &call->instruction, call->address + call->instruction.size);
    bool is_unread = callee.kind == CALLEE_INDIRECT || callee.kind == CALLEE_FOREIGN;
    uint8_t sizes = is_unread ? guess_sizes(call) : callee.sizes;
    bool is_call = x86_is_call(&call->instruction), is_local = callee.kind == CALLEE_LOCAL;
    sizes |= sizes && callee.kind == CALLEE_INDIRECT ? BY_POINTER : 0;
    if ((!sizes && !is_local) || !arguments_in(call, is_local ? ANY_SIZE : sizes) ||
        (is_call ? !hands_block_back(wrappers, call, callee, is_local || sizes & BY_POINTER)
                 : callee.kind == CALLEE_MEMALIGN))
        return 0;
    if (is_local) { /* It is read last, as that costs most, and so far had the benefit of the doubt. */
        sizes = sizes_of(wrappers, callee.address);
        if (sizes && is_call && !(sizes & BY_POINTER) && !hands_block_back(wrappers, call, callee, false))
            return 0;
    }
    uint8_t passed = arguments_in(call, sizes);
    return passed ? passed | (sizes & BY_POINTER) : 0;
}

/* Whether the instruction that ends at `next` is a jump out of the function. */
static bool leaves(const struct span *function, const struct x86_instruction *it, uint64_t next)
{
    uint64_t size = function->end - function->start;
    return (x86_is_jump(it) || x86_is_conditional(it)) && next - 1 - function->start < size &&
           (it->opcode == 0xff || next + it->immediate - function->start >= size);
}

/* Which of a wrapper's arguments make the size, as bits. 0 for any other function. */
static uint8_t sizes_of(struct wrappers *wrappers, uint64_t entry)
{
    uint32_t known = idmap_get(&wrappers->sizes, 0, entry);
    const struct span *function = known ? NULL : machine_function(wrappers->code, entry);
    if (!function || function->end - entry > MOST_FUNCTION_BYTES || wrappers->links == MOST_LINKS)
        return known ? known - 1 : 0;
    *idmap_at(&wrappers->sizes, 0, entry) = 1; /* It may call itself. */

    struct values values = { .registers[RSP].kind = VALUE_STACK };
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        values.registers[argument_registers[i]].arguments = 1 << i;
    struct flow flow = { .code = wrappers->code, .goal = FLOW_CALLS };
    flow_follow(&flow, entry, &values);
    uint8_t sizes = 0;
    wrappers->links++;
    array_each(point, &flow.points) {
        const struct x86_instruction *it = &point->instruction;
        uint64_t next = point->address + it->size;
        if (flow.failed)
            break;
        bool is_call = x86_is_call(it) || flow_is_tail_call(&flow, point);
        uint8_t passed = is_call ? sizes_passed(wrappers, point) : 0;
        uint8_t given = passed                                   ? ANY_SIZE
                        : !is_call && leaves(function, it, next) ? holders_of_arguments(point)
                                                                 : 0;
        if (given)
            *idmap_at(&wrappers->calls, entry, next) = given;
        sizes |= passed;
    }
    wrappers->links--;
    flow_free(&flow);
    *idmap_at(&wrappers->sizes, 0, entry) = sizes + 1;
    return sizes;
}

/* The size of the call that ends at `next`, or 0. With a function, that of a jump out of it. */
static int find_call(struct wrappers *wrappers, const struct span *function, uint64_t next,
                     struct callee *callee)
{
    for (int tried = 0; tried < MOST_CALL_BYTES; tried++) {
        int size = (DIRECT_CALL_BYTES - 1 + tried) % MOST_CALL_BYTES + 1; /* The usual size first. */
        struct x86_instruction it = machine_at(wrappers->code, next - size);
        if (it.size == size && (function ? leaves(function, &it, next) : x86_is_call(&it))) {
            *callee = machine_callee(wrappers->code, &it, next);
            return size;
        }
    }
    return 0;
}

/* This is asked of many calls, and a few instructions rule most of them out. */
static bool may_return_block(struct wrappers *wrappers, uint64_t next)
{
    struct flow flow = { .code = wrappers->code, .goal = FLOW_GLANCE };
    flow_follow(&flow, next, &after_any_call);
    bool is_likely = returns_block(&flow);
    flow_free(&flow);
    return is_likely;
}

bool wrappers_pass_on(struct wrappers *wrappers, uint64_t address)
{
    struct callee callee;
    const struct span *function = machine_function(wrappers->code, address);
    if (!function || function->end - function->start > MOST_FUNCTION_BYTES)
        return false;
    uint8_t sizes = 0;
    if (find_call(wrappers, NULL, address + 1, &callee)) {
        if (callee.kind == CALLEE_MEMALIGN ||
            (callee.kind < CALLEE_MEMALIGN && may_return_block(wrappers, address + 1)))
            sizes = ANY_SIZE;
    } else if (find_call(wrappers, function, address + 1, &callee)) {
        sizes = callee.kind == CALLEE_LOCAL     ? sizes_of(wrappers, callee.address)
                : callee.kind <= CALLEE_FOREIGN ? ANY_SIZE
                                                : callee.sizes;
    }
    return sizes && sizes_of(wrappers, function->start) &&
           idmap_get(&wrappers->calls, function->start, address + 1) & sizes;
}

bool wrappers_leave_alone(struct wrappers *wrappers, uint64_t address, bool (*is_own)(void *, uint64_t),
                          void *context)
{
    struct callee callee;
    int size = find_call(wrappers, NULL, address + 1, &callee);
    const struct span *function = size ? NULL : machine_function(wrappers->code, address);
    bool is_jump = function && find_call(wrappers, function, address + 1, &callee);
    if (!(size || is_jump) || callee.kind >= CALLEE_MEMALIGN ||
        (callee.kind == CALLEE_ALLOCATOR && !callee.sizes) ||
        (callee.kind == CALLEE_LOCAL && !sizes_of(wrappers, callee.address)))
        return false;
    if (is_jump)
        return true;
    struct flow flow = { .code = wrappers->code,
                         .goal = FLOW_TOUCHES,
                         .source = address + 1 - size,
                         .source_is_indirect = callee.kind == CALLEE_INDIRECT };
    flow_follow(&flow, address + 1, &after_any_call);
    int32_t filled = 0, header = 0;
    array_each(point, &flow.points)
        if ((point->touch.end || point->touch.reached) && is_own(context, point->address)) {
            filled = MAX(filled, touch_filled(point->touch));
            header = MAX(header, point->touch.reached <= MOST_HEADER_BYTES ? point->touch.reached : 0);
        }
    flow_free(&flow);
    return filled <= header;
}
