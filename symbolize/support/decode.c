#include "symbolize/support/decode.h"

#include <capstone.h>
#include <dlfcn.h>
#include <elf.h>
#include <inttypes.h>
#include <sys/param.h>

#include "common/base/array.h"
#include "symbolize/support/x86.h"

#define QUOTED(number) #number
#define CAPSTONE_FILE(major) "libcapstone.so." QUOTED(major)

enum { AARCH64_BYTES = 4, MNEMONIC_WIDTH = 7 };

static struct {
    __typeof__(cs_open) *open;
    __typeof__(cs_close) *close;
    __typeof__(cs_option) *option;
    __typeof__(cs_disasm_iter) *decode;
} capstone;

struct decoder {
    csh handle;
    bool is_x86;
};

/* Linked, its relocations would make the start of every command two thirds longer. */
static bool load_capstone(struct error *err)
{
    void *library = dlopen(CAPSTONE_FILE(CS_API_MAJOR), RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_set(err, "Capstone is needed: %s", dlerror());
    capstone.open = dlsym(library, "cs_open");
    capstone.close = dlsym(library, "cs_close");
    capstone.option = dlsym(library, "cs_option");
    capstone.decode = dlsym(library, "cs_disasm_iter");
    return true;
}

struct decoder *decoder_create(unsigned machine, struct error *err)
{
    if (machine != EM_X86_64 && machine != EM_AARCH64) {
        error_set(err, "its code is for neither x86-64 nor AArch64");
        return NULL;
    }
    if (!capstone.open && !load_capstone(err))
        return NULL;
    struct decoder decoder = { .is_x86 = machine == EM_X86_64 };
    if (capstone.open(decoder.is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, decoder.is_x86 ? CS_MODE_64 : CS_MODE_ARM,
                      &decoder.handle) != CS_ERR_OK) {
        error_set(err, "Capstone was built without its processor");
        return NULL;
    }
    if (decoder.is_x86)
        capstone.option(decoder.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    return xmemdup(&decoder, sizeof decoder, sizeof decoder);
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder)
        capstone.close(&decoder->handle);
    free(decoder);
}

/* These two know the size and the target of an instruction that is newer than Capstone, too. */
static void follow_x86(struct instruction *it, const uint8_t *bytes)
{
    struct x86_instruction parts = x86_decode(bytes);
    unsigned opcode = parts.opcode;
    bool is_branch =
        opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2 || opcode >> 4 == (X86_SECOND_MAP | 0x80) >> 4;
    it->size = parts.size;
    it->ends_block = x86_is_jump(&parts) || opcode == 0xc2 || opcode == 0xc3;
    it->reference = opcode == 0xe8                                  ? REFERS_CALL
                    : is_branch || opcode == 0xe9 || opcode == 0xeb ? REFERS_JUMP
                    : parts.has_modrm && (parts.modrm & 0xc7) == 5  ? REFERS_DATA
                                                                    : REFERS_NOWHERE;
    it->target =
        it->address + it->size + (it->reference == REFERS_DATA ? parts.displacement : parts.immediate);
}

static void follow_aarch64(struct instruction *it, uint32_t word)
{
    static const struct {
        uint32_t mask, value;
        uint8_t first_bit, bits; /* Of the distance, in instructions. */
        enum reference reference;
    } branches[] = {
        { 0xfc000000, 0x94000000, 0, 26, REFERS_CALL }, /* bl */
        { 0xfc000000, 0x14000000, 0, 26, REFERS_JUMP }, /* b */
        { 0xff000000, 0x54000000, 5, 19, REFERS_JUMP }, /* b.cond */
        { 0x7e000000, 0x34000000, 5, 19, REFERS_JUMP }, /* cbz, cbnz */
        { 0x7e000000, 0x36000000, 5, 14, REFERS_JUMP }, /* tbz, tbnz */
    };
    it->size = AARCH64_BYTES;
    it->ends_block = word >> 26 == 5 || (word & 0xfe200000) == 0xd6000000; /* b; br and ret */
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        if ((word & branches[i].mask) != branches[i].value)
            continue;
        int spare = 32 - branches[i].bits;
        int64_t distance = (int32_t)(word >> branches[i].first_bit << spare) >> spare;
        it->reference = branches[i].reference;
        it->target = it->address + distance * AARCH64_BYTES;
    }
}

/* What Capstone lacks is mostly vector code, and that much is plain from the encoding. */
static char *spell_unknown_x86(const uint8_t *bytes, size_t size)
{
    char *text = xstrdup(bytes[0] == 0x62 ? "(AVX-512)" : (bytes[0] | 1) == 0xc5 ? "(AVX)" : "(unknown)");
    for (size_t i = 0; i < size; i++) {
        char digits[4];
        snprintf(digits, sizeof digits, " %02x", bytes[i]);
        text = reconcat(text, text, digits, NULL);
    }
    return text;
}

/* The target of a branch is its last operand. Written as addresses are in a listing, it can be searched for.
 */
static char *spell(const cs_insn *found, const struct instruction *it)
{
    const char *operands = found->op_str, *last = strrchr(operands, ' ');
    if (it->reference == REFERS_CALL || it->reference == REFERS_JUMP)
        return text_format("%-*s %.*s%" PRIx64, MNEMONIC_WIDTH, found->mnemonic,
                           last ? (int)(last + 1 - operands) : 0, operands, it->target);
    return *operands ? text_format("%-*s %s", MNEMONIC_WIDTH, found->mnemonic, operands)
                     : xstrdup(found->mnemonic);
}

struct instruction decoder_next(struct decoder *decoder, struct cursor *code, uint64_t address)
{
    struct instruction it = { .address = address };
    uint8_t bytes[X86_MOST_BYTES] = { 0 };
    size_t size = MIN(cursor_left(code), sizeof bytes);
    memcpy(bytes, code->at, size);
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    if (decoder->is_x86)
        follow_x86(&it, bytes);
    else
        follow_aarch64(&it, word);
    size = it.size = MIN(it.size, size);
    cursor_skip(code, size);

    cs_insn found = { 0 };
    const uint8_t *at = bytes;
    it.is_known = capstone.decode(decoder->handle, &at, &size, &address, &found) && found.size == it.size;
    it.text = it.is_known       ? spell(&found, &it)
              : decoder->is_x86 ? spell_unknown_x86(bytes, it.size)
                                : text_format("(%s) %08x", (word >> 25 & 15) == 2 ? "SVE" : "unknown", word);
    return it;
}
