/* values.h: what the registers and the stack hold as x86-64 code runs, as far as it takes to tell where a
 * size comes from and what becomes of a block of memory. Jumps and calls are left to the caller. */
#pragma once

#include <stdbool.h>

#include "symbolize/support/x86.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, REGISTER_COUNT = 16 };

enum {
    MOST_SLOTS = 24,
    MOST_HEADER_BYTES = 64,
    ANYWHERE = 1 << 30, /* An offset in the block that is not known. */
};

enum value_kind {
    VALUE_OTHER,
    VALUE_CONSTANT,
    VALUE_FIELD, /* Read through a pointer that the caller gave. */
    VALUE_STACK,
    VALUE_BLOCK, /* On some way here, if not on all. */
};

struct value {
    int32_t number; /* The constant, or the offset in the stack or the block. */
    uint8_t kind;
    uint8_t arguments; /* The function's arguments that it was computed from, as bits. */
    bool is_leftover;  /* It was put in a variable, and has not been read from there. */
};

struct values {
    struct value registers[REGISTER_COUNT];
    struct slot {
        int32_t offset;
        struct value value;
    } slots[MOST_SLOTS];
    uint8_t slot_count;
    uint16_t fresh;        /* The registers that were set since the last call, as bits. */
    bool has_tested_block; /* The flags say whether it is NULL. */
};

/* What an instruction did with the block. */
struct touch {
    int32_t end;     /* It wrote to the block, or stored an address in it, below this offset. 0: neither. */
    bool is_zeroing; /* All that it did was to write zero. */
    int32_t reached; /* It computed the address at this offset. */
};

struct touch values_step(struct values *values, const struct x86_instruction *instruction);

struct value values_operand(const struct values *values, const struct x86_instruction *instruction);
struct touch values_store(struct values *values, struct value address, struct value value, int bytes);

/* Makes `values` stand for the other way too. Returns whether that changed them. */
bool values_join(struct values *values, const struct values *other);

/* Whether one of these registers, as bits, holds that kind. */
bool values_hold(const struct values *values, unsigned registers, enum value_kind kind);
bool values_have_block(const struct values *values);
