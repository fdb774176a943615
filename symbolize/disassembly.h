/* disassembly.h: the instructions of a module's functions, from the very build that ran. */
#pragma once

#include "common/base/array.h"
#include "symbolize/support/decode.h"
#include "symbolize/symbolize.h"

struct disassembler;

/* Returns NULL and says why if that build is gone, or cannot be decoded. */
struct disassembler *disassembler_open(const struct symbol_module *module, const struct symbol_search *search,
                                       struct error *err);
void disassembler_close(struct disassembler *disassembler); /* Accepts NULL. */

/* Names the module's addresses. It lasts as long as the disassembler. */
struct symbol_source *disassembler_source(struct disassembler *disassembler);

/* A stretch of code: a function, or a part of one such as "parse.cold". */
struct routine {
    uint64_t start, end;
    char *name;                             /* Whole. NULL: it has none. */
    ARRAY(struct instruction) instructions; /* Their text names what they refer to. */
};

/* Reads the routine that holds the address. False if nothing says where that begins. */
bool routine_read(struct disassembler *disassembler, uint64_t address, struct routine *routine);
void routine_free(struct routine *routine);

/* Whether the address is in another part of the routine's function. */
bool routine_continues(struct disassembler *disassembler, const struct routine *routine, uint64_t address);

static inline bool routine_holds(const struct routine *routine, uint64_t address)
{
    return routine->start <= address && address < routine->end;
}

/* The index of the instruction that holds an address of the routine. */
size_t routine_index(const struct routine *routine, uint64_t address);
