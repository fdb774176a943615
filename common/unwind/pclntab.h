/* pclntab.h: reads the table of functions that every Go module has, stripped or not, from Go 1.16 on.
 * The image may be relocated or not, and damaged. Signal-safe if its reader is. */
#pragma once

#include "common/unwind/reader.h"

/* Where the format changed. */
enum go_version { GO_1_16, GO_1_18, GO_1_20 };

struct pclntab {
    struct image *image;
    enum go_version version;
    uintptr_t module; /* The runtime's `moduledata`, which leads to all the rest. */
    uintptr_t shift;  /* A pointer in the image plus this is an address. */
    uintptr_t text, names, units, files, values, functions;
    uint32_t function_count, names_size;
    uint8_t code_step;
};

/* Searches the image's data. Returns 0 if it is not Go's. */
uintptr_t pclntab_find_module(struct image *image);
bool pclntab_open(struct pclntab *table, struct image *image, uintptr_t module);

struct go_function {
    uintptr_t start, end;
    uintptr_t name; /* The address of a C string. */
    /* For pclntab_value(): what it has added to SP, the file, the line, and the inlined call. */
    uint32_t frame_sizes, files, lines, calls;
    uint32_t unit;
    uint32_t line;       /* Of its heading. 0 before Go 1.20. */
    uintptr_t tree_slot; /* Leads to its inlined calls. 0: there are none. */
    bool writes_sp;      /* In a way that `frame_sizes` does not follow. Never set by Go 1.16. */
};

bool pclntab_function_at(const struct pclntab *table, uintptr_t address, struct go_function *function);

/* What one of the function's lists says of an address. -1: nothing. */
int32_t pclntab_value(const struct pclntab *table, const struct go_function *function, uint32_t list,
                      uintptr_t address);

/* The address of the name of the source file, or 0. */
uintptr_t pclntab_file(const struct pclntab *table, const struct go_function *function, uintptr_t address);

/* Cuts a string that does not fit. Returns its length. */
size_t pclntab_string(const struct pclntab *table, uintptr_t address, char *text, size_t capacity);

struct go_call {
    uintptr_t name;
    uint32_t line;  /* Of the heading of the function that was inlined. 0 before Go 1.20. */
    uintptr_t site; /* An address that has the file, line and inlined call of its caller. */
};

/* What the places of inlined calls count from. Slow. */
uintptr_t pclntab_find_trees(const struct pclntab *table);

/* The innermost inlined call that holds `address`, if there is one. */
bool pclntab_call(const struct pclntab *table, uintptr_t trees, const struct go_function *function,
                  uintptr_t address, struct go_call *call);
