/* entries.h: the functions of the allocators that we know, and what each does with its arguments. A name is a
 * prefix and a stem that share a family. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

enum entry_kind {
    ENTRY_FREES,
    ENTRY_ALLOCATES,        /* With a block, it resizes that, or fails and leaves it. */
    ENTRY_THROWS,           /* The same, but failure may be an exception. */
    ENTRY_FREES_ON_FAILURE, /* The same, but the block is gone either way. */
    ENTRY_STAYS,            /* Resizes in place, and returns the size that the block now has. */
    ENTRY_COPIES,           /* Allocates a string. */
    ENTRY_DESTROYS,         /* Frees all blocks of a heap, which ENTRY_VISITOR lists. */
    ENTRY_GUARDS,           /* Nothing is recorded, and neither is what it calls. */
};

#define ENTRY_VISITOR "mi_heap_visit_blocks"

/* The tables hold no pointers, so a process that does not use them never touches their pages. */
struct entry {
    char stem[40];
    /* A letter for each argument that matters:
     *   b  the block                     s  the size, or one of its two factors
     *   o  where the new block is put    x  what may be added to the size
     *   p  both b and o, by one pointer  r  the caller's buffer, which is returned if there is one */
    char arguments[6];
    uint8_t kind, families;
};

struct entry_prefix {
    char text[12];
    char signature[16]; /* A function that the module must define too, since others may use these names. */
    uint8_t families;
    uint8_t shift; /* So many arguments come before those of the entry. */
};

/* Each ends with a row of no family. */
extern const struct entry entries[];
extern const struct entry_prefix entry_prefixes[];

extern const struct entry entry_guard;

#pragma GCC visibility pop
