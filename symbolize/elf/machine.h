/* machine.h: a module's x86-64 instructions, and what its calls lead to. */
#pragma once

#include "symbolize/elf/plt.h"
#include "symbolize/support/spans.h"
#include "symbolize/support/x86.h"

enum { CODE_WINDOW_BYTES = 1024, CODE_WINDOWS = 8 };

struct machine {
    struct image *binary;
    ARRAY(GElf_Phdr) segments; /* The executable ones. None on another processor. */
    struct plt plt;
    struct spans bounds;
    bool has_bounds;
    struct idmap callee_ids;
    ARRAY(struct callee) callees;

    /* Read piecemeal, so that a large program's code does not come to be held in memory. */
    struct window {
        uint64_t start, size;
        uint8_t bytes[CODE_WINDOW_BYTES + X86_MOST_BYTES];
    } windows[CODE_WINDOWS];
};

enum callee_kind {
    CALLEE_INDIRECT,
    CALLEE_LOCAL,
    CALLEE_FOREIGN, /* In another module, and none of those below. */
    CALLEE_ALLOCATOR,
    CALLEE_MEMALIGN, /* It stores the block where its first argument points. */
    CALLEE_MEMSET,
    CALLEE_HARMLESS, /* It neither fills a block that it is given, nor keeps it. */
    CALLEE_FREE,
    CALLEE_FATAL,
};

struct callee {
    enum callee_kind kind;
    uint8_t sizes;    /* Which of an allocator's arguments give the size, as bits. */
    uint64_t address; /* Of a local one. */
};

void machine_init(struct machine *code, struct image *binary);
void machine_free(struct machine *code);

/* Its size is 0 where there is no code. */
struct x86_instruction machine_at(struct machine *code, uint64_t address);

/* For a call or a jump that ends at `next`. */
struct callee machine_callee(struct machine *code, const struct x86_instruction *instruction, uint64_t next);

/* By the unwind tables. NULL: they lack it. */
const struct span *machine_function(struct machine *code, uint64_t address);
