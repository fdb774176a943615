/* x86.h: takes an x86-64 instruction apart, as far as following the stack pointer needs. */
#pragma once

#include <stdint.h>

enum { X86_MOST_BYTES = 32, X86_SECOND_MAP = 0x100, X86_OTHER_MAP = 0x200 };

struct x86_instruction {
    uint8_t size, rex, modrm, sib;
    uint16_t opcode; /* With its map. */
    int32_t displacement, immediate;
};

/* Reads at most X86_MOST_BYTES. */
struct x86_instruction x86_decode(const uint8_t *code);
