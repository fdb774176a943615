/* tables.h: a module's unwind tables, read with libdw and kept as rules. Addresses are the file's own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How a value of the caller's follows from a frame. */
struct origin {
    enum { FROM_NOWHERE, FROM_SAME, FROM_SP, FROM_FP, FROM_CFA, FROM_ELSEWHERE } base;
    bool is_loaded; /* The value is at that address. */
    int32_t offset;
};

struct rule {
    bool is_known;
    bool is_signal; /* The caller was interrupted, and made no call. */
    struct origin cfa, pc, fp;
    uint32_t saved_bytes;   /* How far below the frame record registers are saved. */
    uint64_t start, length; /* Of the function. 0 if unknown. */
};

struct tables;

/* Never NULL, and never moves. */
struct tables *tables_of(uint32_t module);

/* What a mapping of the file from `offset` begins with. Returns false if no code is there. */
bool tables_address(const struct tables *tables, uint64_t offset, uint64_t *address);

struct rule tables_rule(struct tables *tables, uint64_t address);

/* The module of the open file, which this closes. 0: it is no ELF file. */
uint32_t tables_identify(int fd, const char *path);

/* Forgets the module's tables until its file is identified again. */
void tables_close(uint32_t module);
