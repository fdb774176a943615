/* assembly.h: the machine code of a function, with the cost of each instruction. */
#pragma once

#include "report/query/stacks.h"
#include "symbolize/disassembly.h"

enum loop_mark { LOOP_NONE, LOOP_FIRST, LOOP_INSIDE, LOOP_LAST, LOOP_ALONE };

struct code_place {
    const char *file; /* Empty: unknown. */
    uint32_t line;
};

/* What is known of one instruction. Its strings are the profile's. */
struct annotation {
    struct sum sum;
    struct code_place place; /* In the function, or else in the code around it. */
    const char *inlined;     /* The innermost function that was inlined there, raw and mangled, or NULL. */
    struct code_place inlined_place;
    bool is_own;            /* It is the function's, and not of one into which that was inlined. */
    uint8_t loop;           /* enum loop_mark. Only innermost loops are marked. */
    uint32_t counted_until; /* A node. */
};

struct annotated {
    struct routine routine;
    struct annotation *annotations; /* One for each instruction. */
    uint32_t module;
    bool is_host;   /* The routine is another function, into which this one was inlined. */
    bool has_debug; /* Its module has debug information. */
    int64_t total;
};

typedef ARRAY(struct annotated) annotated_list;

struct opened_module {
    struct disassembler *disassembler;
    const char *failure; /* Why there is none, once it has been tried. */
};

/* Set `stacks`, which are of PER_ADDRESS, and leave the rest zero. */
struct assembly {
    const struct stacks *stacks;
    uint32_t *locations; /* By site. */
    ARRAY(struct opened_module) modules;
};

void assembly_free(struct assembly *assembly);

/* Gives the routines in which the function has a cost, the heaviest first, and its parts that they jump to.
 * Fails if any of the cost has no instruction, and then gives the rest. Release with annotated_free(). */
bool assembly_annotate(struct assembly *assembly, uint32_t function, annotated_list *list, struct error *err);
void annotated_free(annotated_list *list);
