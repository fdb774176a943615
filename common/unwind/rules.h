/* rules.h: for each code address met so far, how to get from its frame to the caller's.
 * Anyone may look up, without a lock. One thread at a time may make changes. Signal-safe. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The CFA, the canonical frame address, is the caller's SP. */
enum rule_kind {
    RULE_UNKNOWN,
    RULE_OFFSET,    /* The CFA is `cfa_words` above SP or FP. */
    RULE_REALIGNED, /* The CFA is stored `cfa_words` below FP, and the caller's FP at FP. */
    RULE_FIRST,     /* There is no caller. */
    RULE_COROUTINE, /* Nor here, where makecontext()'s function returns to. */
    RULE_SIGNAL,    /* A signal handler returns here. */
    RULE_FULL_STEP, /* The table needs other registers, or says something that no rule can. */
    RULE_NO_TABLE,
};

enum { RULE_CFA_BITS = 18, RULE_SLOT_BITS = 14, RULE_MODULE_BITS = 12 };

union rule {
    struct {
        uint64_t from_fp : 1;
        uint64_t
            plain : 1; /* An offset rule, with both slots inside the frame, that may be used unchecked. */
        uint64_t permanent : 1; /* Plain, and its module was loaded with the program. */
        uint64_t kind : 3;
        uint64_t module : RULE_MODULE_BITS;
        uint64_t pc_words
            : RULE_SLOT_BITS; /* The return address is so far below the CFA; 0: in a register. */
        uint64_t fp_words : RULE_SLOT_BITS; /* The same for the caller's FP. */
        uint64_t cfa_words : RULE_CFA_BITS;
    };
    uint64_t bits;
};

#define RULE_PLAIN ((union rule){ .plain = 1 }.bits)
#define RULE_PERMANENT ((union rule){ .permanent = 1 }.bits)

/* An entry keeps its key for ever, so a reader cannot pair one key with another's rule. */
struct rule_entry {
    atomic_uintptr_t pc;
    _Atomic uint64_t rule;
};

struct rule_table {
    struct rule_entry *entries;
    uintptr_t mask;
};

extern _Atomic(const struct rule_table *) rules_table __attribute__((visibility("hidden")));

/* The entry for `pc`, or the empty one where it would go. The first try is at the address's own low bits:
 * each frame's lookup waits for the one before, so the time to hash would add up. */
static inline struct rule_entry *rules_entry(struct rule_table table, uintptr_t pc, bool *found)
{
    for (uintptr_t index = pc;; index += pc * 0x9e3779b97f4a7c15 >> 36 | 1) {
        struct rule_entry *entry = &table.entries[index & table.mask];
        uintptr_t key = atomic_load_explicit(&entry->pc, memory_order_acquire);
        *found = key == pc;
        if (__builtin_expect(*found, true) || !key)
            return entry;
        __asm__("" : "+r"(pc)); /* Keeps the multiplication off the usual path. */
    }
}

/* The rule for the instruction at `pc` - 1: a call may be the last instruction of its function. */
static inline union rule rules_find_in(struct rule_table table, uintptr_t pc)
{
    bool found;
    struct rule_entry *entry = rules_entry(table, pc, &found);
    return (union rule){ .bits = found ? atomic_load_explicit(&entry->rule, memory_order_acquire) : 0 };
}

static inline union rule rules_find(uintptr_t pc)
{
    return rules_find_in(*atomic_load_explicit(&rules_table, memory_order_acquire), pc);
}

/* Does nothing if memory is short. */
void rules_add(uintptr_t pc, union rule rule);

void rules_forget_module(unsigned module);
