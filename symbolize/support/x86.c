#include "symbolize/support/x86.h"

#include <string.h>

/* What follows each opcode. A capital letter also has a ModRM byte, and so has m. p: it is a prefix. b, w, z:
 * an immediate of 1, 2, or 4 bytes unless a prefix says 2. v: or 8. q: 8. e: 3. t: `test` has an immediate,
 * and the others of its group have none. */
/* clang-format off */
static const char first_map[] =
    "mmmmbz..mmmmbz.." "mmmmbz..mmmmbz.." "mmmmbzp.mmmmbzp." "mmmmbzp.mmmmbzp."
    "pppppppppppppppp" "................" "...mppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZ.Bmmmmmmmmmmmm" "................" "qqqq....bz......" "bbbbbbbbvvvvvvvv"
    "BBw...BZe.w..b.." "mmmm....mmmmmmmm" "bbbbbbbbzz.b...." "p.pp..TT......mm";
static const char second_map[] =
    "mmmm.........m.B" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "................"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "...mBm.....mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

enum { MOST_PREFIXES = 14, OPERAND_SIZE = 0x66, ESCAPE = 0x0f, VEX3 = 0xc4, VEX2 = 0xc5, EVEX = 0x62 };

static int32_t take_number(const uint8_t **at, int bytes)
{
    int32_t number = bytes == 1 ? (int8_t) * *at : 0;
    if (bytes >= 4)
        memcpy(&number, *at, sizeof number);
    *at += bytes;
    return number;
}

/* Returns its letter. */
static char take_opcode(const uint8_t **at, struct x86_instruction *found)
{
    uint8_t first = *(*at)++;
    int map = 0;
    if (first == ESCAPE) {
        map = **at == 0x38 ? 2 : **at == 0x3a ? 3 : 1;
        *at += map > 1;
    } else if (first == VEX2 || first == VEX3 || first == EVEX) {
        map = first == VEX2 ? 1 : (**at & 7) ?: 2;
        found->rex = first == VEX2 ? (~**at >> 5 & 4) : (~**at >> 5 & 7) | ((*at)[1] >> 4 & 8);
        *at += first == VEX2 ? 1 : first == VEX3 ? 2 : 3;
    }
    uint8_t last = map ? *(*at)++ : first;
    found->map = map;
    found->last_opcode = last;
    found->opcode = !map ? last : map == 1 && first == ESCAPE ? X86_SECOND_MAP | last : X86_OTHER_MAP;
    return (char)(!map ? first_map[last] : map == 1 ? second_map[last] : map == 3 ? 'B' : 'm');
}

static void take_operand(const uint8_t **at, struct x86_instruction *found)
{
    found->has_modrm = true;
    found->modrm = *(*at)++;
    int mode = found->modrm >> 6, base = found->modrm & 7;
    if (mode != 3 && base == 4)
        base = (found->sib = *(*at)++) & 7;
    found->displacement = take_number(at, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static int immediate_bytes(char letter, bool is_wide, bool is_narrow)
{
    int usual = is_narrow && !is_wide ? 2 : 4;
    switch (letter) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return is_wide ? 8 : usual;
    case 'q':
        return 8;
    default:
        return 0;
    }
}

struct x86_instruction x86_decode(const uint8_t *code)
{
    struct x86_instruction found = { 0 };
    const uint8_t *at = code;
    bool is_narrow = false;
    for (; first_map[*at] == 'p' && at - code < MOST_PREFIXES; at++) {
        is_narrow |= *at == OPERAND_SIZE;
        found.rex = *at >> 4 == 4 ? *at : 0;
    }
    char letter = take_opcode(&at, &found);
    if (letter == 'm' || (letter >= 'A' && letter <= 'Z'))
        take_operand(&at, &found);
    if (letter == 'T')
        letter = (char)(found.modrm & 0x30 ? '.' : found.opcode & 1 ? 'z' : 'b');
    found.immediate = take_number(&at, immediate_bytes(letter, found.rex & 8, is_narrow));
    found.size = at - code;
    return found;
}
