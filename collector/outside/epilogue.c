#include "collector/outside/epilogue.h"

#include "collector/outside/tables.h"
#include "symbolize/support/x86.h"

enum { MOST_INSTRUCTIONS = 20000, CALL_ALIGNMENT = 16, REX_W = 0x48, NOWHERE = INT32_MIN };

/* One way through the code. Distances count from SP as it is now, or from FP once SP has been set from that.
 */
struct way {
    uint64_t address;
    int32_t sp, fp_slot;
    int32_t call_sp; /* At the latest call. */
    bool from_fp, has_own_fp;
    int32_t own_fp; /* FP has been set from SP on the way, to this. */
};

enum turn { TURN_ON, TURN_RETURN, TURN_DEAD_END };

static ARRAY(struct way) ways;

static void set_from_fp(struct way *way, int32_t distance)
{
    way->sp = distance + (way->has_own_fp ? way->own_fp : 0);
    way->from_fp |= !way->has_own_fp;
    way->call_sp = NOWHERE;
}

static void pop(struct way *way, bool is_fp)
{
    way->fp_slot = is_fp ? way->sp : way->fp_slot;
    way->has_own_fp &= !is_fp;
    way->sp += WORD;
}

/* Of those that only a prefix makes 64 bits wide. */
static void follow_arithmetic(struct way *way, const struct x86_instruction *it)
{
    int code = it->opcode << 8 | it->modrm;
    if (code == 0x83c4 || code == 0x81c4) /* add $n,%rsp */
        way->sp += it->immediate;
    else if (code == 0x83ec || code == 0x81ec) /* sub $n,%rsp */
        way->sp -= it->immediate;
    else if ((code == 0x8d64 || code == 0x8da4) && it->sib == 0x24) /* lea n(%rsp),%rsp */
        way->sp += it->displacement;
    else if (code == 0x8d65 || code == 0x8da5 || code == 0x89ec) /* lea n(%rbp),%rsp; mov %rbp,%rsp */
        set_from_fp(way, it->displacement);
    if (code == 0x89e5) { /* mov %rsp,%rbp */
        way->has_own_fp = true;
        way->own_fp = way->sp;
    }
}

static enum turn follow(struct way *way, const struct x86_instruction *it)
{
    int opcode = it->opcode, group = opcode == 0xff ? it->modrm >> 3 & 7 : -1;
    way->address += it->size;
    struct way taken = *way;
    taken.address += it->immediate;
    if (opcode == 0xc3 || (group == 4 && it->modrm == 0x25)) /* A jump through the GOT is a tail call. */
        return TURN_RETURN;
    if (opcode == 0xf4 || opcode == 0xcc || opcode == (X86_SECOND_MAP | 0x0b))
        return TURN_DEAD_END;
    if (group == 4) { /* A `switch`, whose cases come next as a rule. */
        array_push(&ways, *way);
        return TURN_DEAD_END;
    }
    if (opcode == 0xe9 || opcode == 0xeb)
        *way = taken;
    else if (opcode >> 4 == 7 || opcode >> 4 == (X86_SECOND_MAP | 0x80) >> 4)
        array_push(&ways, taken);
    else if (opcode == 0xe8 || group == 2)
        way->call_sp = way->call_sp == NOWHERE ? way->sp : way->call_sp;
    else if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || group == 6)
        way->sp -= WORD;
    else if (opcode >> 3 == 0x58 >> 3 || opcode == 0x9d || opcode == 0x8f)
        pop(way, opcode == 0x5d && !(it->rex & 1));
    else if (opcode == 0xc9)
        set_from_fp(way, 0), pop(way, true);
    else if (it->rex == REX_W)
        follow_arithmetic(way, it);
    return TURN_ON;
}

static union rule rule_at_return(const struct way *way)
{
    int64_t cfa_words = way->sp / WORD + 1;
    /* A slot below SP is one that the way itself has filled. */
    int64_t fp_words =
        way->fp_slot == NOWHERE || (way->fp_slot < 0 && !way->from_fp) ? 0 : cfa_words - way->fp_slot / WORD;
    if (way->sp < 0 || way->sp % WORD || cfa_words >> RULE_CFA_BITS || fp_words >> RULE_SLOT_BITS)
        return (union rule){ .kind = RULE_NO_TABLE };
    return (union rule){ .kind = RULE_OFFSET,
                         .from_fp = way->from_fp,
                         .cfa_words = cfa_words,
                         .pc_words = 1,
                         .fp_words = fp_words };
}

/* After a call that never returns, a way runs on into another function. It then returns with the stack
 * aligned as for a call. Only a call of a function nearby may be made with no such alignment, so such a way
 * is the last resort. */
static union rule search(struct image *image, uint64_t address, bool follows_call)
{
    union rule found = { .kind = RULE_NO_TABLE };
    struct idmap seen = { 0 };
    ways.count = 0;
    array_push(&ways, (struct way){ address, .fp_slot = NOWHERE, .call_sp = follows_call ? 0 : NOWHERE });
    for (size_t i = 0; i < ways.count; i++) {
        struct way way = ways.items[i];
        enum turn turn = TURN_ON;
        for (uint8_t code[X86_MOST_BYTES]; turn == TURN_ON && seen.count < MOST_INSTRUCTIONS &&
                                           !idmap_get(&seen, way.sp, way.address) &&
                                           reader_copy(&image->reader, way.address, code, sizeof code);) {
            *idmap_at(&seen, way.sp, way.address) = true;
            struct x86_instruction instruction = x86_decode(code);
            turn = follow(&way, &instruction);
        }
        union rule rule = turn == TURN_RETURN ? rule_at_return(&way) : (union rule){ .kind = RULE_NO_TABLE };
        bool is_sure =
            rule.kind == RULE_OFFSET && (way.call_sp == NOWHERE || (way.sp - way.call_sp) % CALL_ALIGNMENT);
        found = is_sure || found.kind != RULE_OFFSET ? rule : found;
        if (is_sure)
            break;
    }
    idmap_free(&seen);
    return found;
}

union rule epilogue_rule(const struct code *code, uint64_t address, bool follows_call)
{
    static struct idmap ids;
    static ARRAY(union rule) rules;
    uint32_t *id = idmap_at(&ids, code->module << 1 | follows_call, address - code->segments.bias);
    if (!*id) {
        struct image *image = code_image(code);
        array_push(&rules,
                   image ? search(image, address, follows_call) : (union rule){ .kind = RULE_NO_TABLE });
        *id = rules.count;
    }
    return rules.items[*id - 1];
}
