/* aarch64.h: where an AArch64 instruction leads. */
#pragma once

#include "common/base/array.h"

#include <stdint.h>

enum { AARCH64_BYTES = 4 };

/* False unless it is a call or a jump to a fixed address. */
static inline bool aarch64_find_target(uint32_t word, uint64_t address, uint64_t *target)
{
    static const struct {
        uint32_t mask, value;
        uint8_t first_bit, bits; /* Of the distance, in instructions. */
    } branches[] = {
        { 0x7c000000, 0x14000000, 0, 26 }, /* b, bl */
        { 0xff000000, 0x54000000, 5, 19 }, /* b.cond */
        { 0x7e000000, 0x34000000, 5, 19 }, /* cbz, cbnz */
        { 0x7e000000, 0x36000000, 5, 14 }, /* tbz, tbnz */
    };
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        if ((word & branches[i].mask) != branches[i].value)
            continue;
        int spare = 32 - branches[i].bits;
        int64_t distance = (int32_t)(word >> branches[i].first_bit << spare) >> spare;
        *target = address + distance * AARCH64_BYTES;
        return true;
    }
    return false;
}

static inline bool aarch64_is_call(uint32_t word)
{
    return word >> 26 == 0x25;
}
