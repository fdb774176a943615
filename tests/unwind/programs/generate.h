/* generate.h: makes x86-64 code that calls its argument. */
#pragma once

#include "tests/subject.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { CODE_BYTES = 32, CALL_OFFSET = 7 };

typedef void generated(void (*callee)(void));

static inline uint8_t *map_code(size_t bytes)
{
    uint8_t *code = mmap(NULL, bytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    return code;
}

/* With no frame pointer: sub $frame,%rsp; nop; nop; nop; call *%rdi; nop; add $frame,%rsp; ret */
static inline generated *generate(uint8_t *code, uint8_t frame)
{
    const uint8_t bytes[] = { 0x48, 0x83, 0xec, frame, 0x90, 0x90,  0x90, 0xff,
                              0xd7, 0x90, 0x48, 0x83,  0xc4, frame, 0xc3 };
    return (generated *)memcpy(code, bytes, sizeof bytes);
}
