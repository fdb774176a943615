/* types.h: what symbolize.h takes and gives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values of both enumerations are stored in profiles. */
enum symbol_kind {
    SYMBOL_ELF,    /* Addresses are the file's own virtual addresses. */
    SYMBOL_VDSO,   /* Likewise; named from this process's vDSO if the build id is the same. */
    SYMBOL_JIT,    /* Addresses are absolute, and the path is a perf map. */
    SYMBOL_SCRIPT, /* Interpreted code, which is named as it runs. Addresses only number its lines. */
};

enum symbol_quality {
    SYMBOL_NOTHING,  /* The file is gone, damaged or another build. */
    SYMBOL_EXPORTED, /* Stripped: dynamic symbols, and function bounds from .eh_frame. */
    SYMBOL_TABLE,    /* A whole symbol table or a perf map, but no lines. */
    SYMBOL_DEBUG,    /* DWARF. */
};

/* Added to an address in a module's data. Its frame has the variable's name, and where that begins as the
 * function's address, unless it is too small to hold two locks. */
#define SYMBOL_VARIABLE (UINT64_C(1) << 56)

/* Above the bits of an address in generated code is a version: the code there may be replaced. */
enum { SYMBOL_JIT_BITS = 48, SYMBOL_JIT_VERSIONS = 1 << 15 };

static inline uint64_t symbol_jit_address(uint64_t address)
{
    return address & ((UINT64_C(1) << SYMBOL_JIT_BITS) - 1);
}

/* What tells one build from another: the build id, or where there is none, size and time. */
struct symbol_module {
    enum symbol_kind kind;
    const char *path;
    const uint8_t *build_id;
    size_t build_id_size;
    uint64_t file_size; /* 0: unknown. */
    uint64_t modified_ns;
};

struct symbol_search {
    const char *const *debug_dirs; /* Ends with NULL; may be NULL. Searched before the system's folders. */
    bool debuginfod;               /* Ask the servers in DEBUGINFOD_URLS. */
};

enum symbol_signature {
    SIGNATURE_UNKNOWN,
    SIGNATURE_UNFIT,  /* It takes no number or returns nothing, so it is no allocator's wrapper. */
    SIGNATURE_MALLOC, /* It takes a number, and returns a pointer to void or to bytes. */
};

struct symbol_frame {
    const char *name; /* The linkage name, still mangled, without ".cold" and the like. NULL: none. */
    const char *file; /* Where this frame is executing. NULL: unknown. */
    uint32_t line;    /* 0: unknown. */
    const char *function_file; /* Where it is defined: with the name, tells static functions apart. */
    uint32_t function_line;
    uint64_t function_address; /* Its start, if name and function_file do not identify it; else 0. */
    uint8_t signature;         /* enum symbol_signature */
    bool is_partial;           /* The .dwo or .dwp file with the rest of its DWARF is missing. */
    bool is_wrapper; /* If its call here allocates, it only passes the request on. So do the frames inside it.
                      */
};
