/* x86.h: takes an x86-64 instruction apart, as far as following addresses and sizes needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { X86_MOST_BYTES = 32, X86_SECOND_MAP = 0x100, X86_OTHER_MAP = 0x200 };

struct x86_instruction {
    uint8_t size, rex, modrm, sib;
    uint16_t opcode;          /* With its map. */
    uint8_t map, last_opcode; /* These tell apart those of X86_OTHER_MAP. */
    bool has_modrm;
    int32_t displacement, immediate;
};

/* Reads at most X86_MOST_BYTES. */
struct x86_instruction x86_decode(const uint8_t *code);

static inline bool x86_is_call(const struct x86_instruction *it)
{
    return it->opcode == 0xe8 || (it->opcode == 0xff && (it->modrm >> 3 & 7) == 2);
}

static inline bool x86_is_jump(const struct x86_instruction *it)
{
    return it->opcode == 0xe9 || it->opcode == 0xeb || (it->opcode == 0xff && (it->modrm >> 3 & 7) == 4);
}
