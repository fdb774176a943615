/* symbolize.h: a module and addresses in; functions, inlined chains, files and lines out.
 * One thread at a time may use a source; different sources may be used on different threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values of both enumerations are stored in profiles. */
enum symbol_kind {
    SYMBOL_ELF,  /* Addresses are the file's own virtual addresses. */
    SYMBOL_VDSO, /* Likewise; named from this process's vDSO if the build id is the same. */
    SYMBOL_JIT,  /* Addresses are absolute, and the path is a perf map. */
};

enum symbol_quality {
    SYMBOL_NOTHING,  /* The file is gone, damaged or another build. */
    SYMBOL_EXPORTED, /* Stripped: dynamic symbols, and function bounds from .eh_frame. */
    SYMBOL_TABLE,    /* A whole symbol table or a perf map, but no lines. */
    SYMBOL_DEBUG,    /* DWARF. */
};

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

struct symbol_frame {
    const char *name; /* The linkage name, still mangled, without ".cold" and the like. NULL: none. */
    const char *file; /* Where this frame is executing. NULL: unknown. */
    uint32_t line;    /* 0: unknown. */
    const char
        *function_file; /* Where the function is defined: with the name, tells static functions apart. */
    uint32_t function_line;
    uint64_t
        function_address; /* Where it starts, if name and function_file do not identify it. Otherwise 0. */
};

struct symbol_source;

/* Whether the open file is that build of the module. Quick. */
bool symbol_module_matches(const struct symbol_module *module, int fd);

/* Never fails: a module that cannot be read has quality SYMBOL_NOTHING. `fd` is the module's file, which the
 * source then owns, or -1 to look for it. Copies what it needs of its arguments. */
struct symbol_source *symbol_source_open(const struct symbol_module *module, int fd,
                                         const struct symbol_search *search);
void symbol_source_close(struct symbol_source *source); /* Accepts NULL. */

/* Quick: finds the files but reads no DWARF, so callers can ask whether naming again would gain anything. */
enum symbol_quality symbol_source_quality(struct symbol_source *source);

/* One line about a damaged file or a server that did not answer, or NULL. */
const char *symbol_source_problem(const struct symbol_source *source);

/* `frames` is innermost first, has at least one entry, and lasts for the call. All but the last were inlined.
 */
typedef void symbol_receiver(void *context, size_t index, const struct symbol_frame *frames, size_t count);

/* Calls `receive` once for each address, in any order. Addresses are looked up as given: the caller has
 * already moved a return address back into its call. May be called many times on one source. */
void symbol_source_resolve(struct symbol_source *source, const uint64_t *addresses, size_t count,
                           symbol_receiver *receive, void *context);

/* Demangles C++ and Rust. The short form has no return type, parameters or hash, and folds template arguments
 * to "<…>". The caller frees the result. */
char *symbol_name_short(const char *name);
char *symbol_name_whole(const char *name);

/* What tells C++ overloads apart, folded likewise: "(int, std::vector<…>&) const". Empty for other names. */
char *symbol_name_parameters(const char *name);
