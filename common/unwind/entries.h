/* entries.h: finds the entries of unwind tables that no .eh_frame_hdr leads to. Signal-safe if the reader is.
 * The tables may be damaged. */
#pragma once

#include "common/unwind/reader.h"

struct table_entry {
    uintptr_t start, end; /* Of the code. */
    uintptr_t place;      /* Of its entry. */
};

/* A pass over a table in the form of .eh_frame. Set the first three. */
struct entry_scan {
    struct reader *reader;
    uintptr_t at, end;
    uintptr_t common; /* The latest entry's common part, */
    uint8_t encoding; /* and how that says addresses are written. */
    bool failed;
};

/* Passes over entries that cover nothing. Returns false at the end. */
bool entries_next(struct entry_scan *scan, struct table_entry *entry);

/* A supplement is a count, so many entries in order with the file's addresses, and a copy of .debug_frame in
 * the form of .eh_frame. The copy lies at SUPPLEMENT_BASE, where no process has memory. */
#define SUPPLEMENT_BASE (UINT64_C(1) << 61)

bool supplement_find(struct supplement supplement, uintptr_t address, struct table_entry *entry);
bool supplement_read(struct supplement supplement, uintptr_t address, void *word);

/* The tables that a program has registered are a binary tree of these, by the start of their code. */
struct registered {
    struct table_entry entry;
    struct registered *below, *above;
};

/* `root` is the address of the pointer to the tree. If that changes meanwhile, the answer may be wrong. */
bool registered_find(struct reader *memory, uintptr_t root, uintptr_t address, struct table_entry *entry);

/* For the code that they cover, in no module. `move` reads any of the process's memory. */
static inline struct image registered_image(void (*move)(struct reader *, uintptr_t), uintptr_t root)
{
    static const ElfW(Phdr) none[2];
    return (struct image){ .reader.move = move, .segments.headers = none + 1, .registered = root };
}
