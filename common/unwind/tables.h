/* tables.h: has libunwind read the unwind tables, through readers, so that it cannot fault. Signal-safe, for
 * one thread at a time. Until libunwind is loaded, no code has tables. */
#pragma once

#include "common/unwind/reader.h"
#include "common/unwind/rules.h"

/* How .eh_frame_hdr begins. An entry for each function follows. */
struct index_head {
    uint8_t version, pointer_encoding, count_encoding, entry_encoding;
    uint32_t pointer, count;
};

/* 0 unless it has the one encoding that linkers write. */
static inline uint32_t index_count(const struct index_head *head)
{
    enum { UDATA4 = 0x03, DATAREL_SDATA4 = 0x3b };
    bool is_usual = head->version == 1 && (head->pointer_encoding & 7) == UDATA4 &&
                    head->count_encoding == UDATA4 && head->entry_encoding == DATAREL_SDATA4;
    return is_usual ? head->count : 0;
}

/* The kind and the offsets of the rule for the instruction at `pc` - 1. */
union rule tables_rule(struct image *image, uintptr_t pc);

struct function {
    uintptr_t start, length; /* Perhaps up to the next one that has a table. */
    uint32_t saved_bytes;    /* How far below the CFA it has saved registers so far. */
};

/* The function that holds `pc` - 1. All zero if it has no table. */
struct function tables_function(struct image *image, uintptr_t pc);

struct registers {
    uintptr_t pc; /* One past the instruction: a return address, or an interrupted PC plus one. */
    uintptr_t sp, fp;
    const ucontext_t *context; /* All of them, or NULL if only these three are known. */
};

/* Takes `frame` so many callers up the real stack. Its PC becomes 0 if there is no caller. */
bool tables_step(struct address_space *space, struct registers *frame, unsigned steps);

/* From now on no code has tables. */
void tables_retire(void);
