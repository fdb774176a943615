/* branches.h: where calls and jumps lead, on x86-64 and AArch64. */
#pragma once

#include "symbolize/elf/machine.h"

struct branch {
    uint64_t address;   /* Of its last byte. */
    uint64_t target;    /* 0: it goes through a pointer, which the loader sets if there is an import. */
    const char *import; /* In the image. */
    enum {
        BRANCH_PLAIN,
        BRANCH_THUNK, /* Its function only stands in for a jump through a pointer. */
        BRANCH_UNREAD,
        BRANCH_PAST_TABLE, /* By a table with no known end. The target is by the first entry that leads out,
                              which may be none of its own. */
    } kind;
};

typedef ARRAY(struct branch) branch_list;

/* The call whose last byte is at `address`. False unless it has a target or an import. */
bool branches_find_call(struct machine *code, uint64_t address, struct branch *call);

/* Appends the jumps in a function that may leave it. Code that cannot be read counts as one. */
void branches_find_exits(struct machine *code, uint64_t start, uint64_t end, branch_list *exits);
