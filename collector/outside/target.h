/* target.h: another process's memory and code, read through /proc without stopping it. */
#pragma once

#include "collector/store/modules.h"
#include "collector/store/stacks.h"
#include "collector/system/recording.h"
#include "common/runtimes/runtime.h"
#include "common/unwind/tables.h"

/* An executable mapping. */
struct code {
    struct mapping mapping;
    bool is_identified; /* `module` has been looked for. */
    uint32_t module;    /* 0: generated code, or a file that cannot be read. */
    struct segments segments;
};

typedef ARRAY(struct code) code_list;

/* Looks for the module, given the mapping. `memory_fd` may be -1. */
void code_identify(struct code *code, int memory_fd);
void codes_free(code_list *codes);

/* The top of a stack, as it was when a sample was taken. */
struct stack_copy {
    uint64_t start, size;
    const uint8_t *bytes;
    const uint64_t *chain; /* The PC, then the return addresses that frame pointers led to. */
    size_t chain_length;
};

struct target {
    struct address_space space;
    struct process *process;
    int memory_fd; /* -1: only copies of its stacks can be read, */
    int refusal;   /* and this is the errno. */
    struct stack_copy stack;
    uint64_t entry;      /* Where its program begins, if that is known. */
    pid_t tid;           /* Of the thread that is being walked. */
    code_list codes;     /* By address. */
    code_list others;    /* Likewise, the parts of files that are no code. */
    uint64_t registered; /* Where its registered unwind tables are found, if it has any. */
    uint64_t next_maps_ns;
    uint32_t unloads;
    uint32_t changes;       /* Counts those of `codes`. */
    uint32_t frames_walked; /* In the latest walk, */
    uint64_t bytes_walked;  /* and how much stack they have. */
    bool lacked_maps;       /* Since target_begin(), an address may have been in code too new to be known. */
    struct idmap frame_sizes, verdicts; /* Of walk.c: what was found in the code that is mapped now. */

    /* Of interpreter.c: the runtime, and the ids of the frames that were met since it last freed code. */
    union runtime_copy copy;
    bool has_runtime;  /* It was found from outside, */
    uint32_t searched; /* after so many changes. */
    uint64_t deaths;
    struct idmap line_ids;
    ARRAY(uint64_t) lines;
};

/* The process's target, made if need be. Returns NULL, with errno set, if its memory is closed to us, unless
 * the process is attached. */
struct target *target_open(struct process *process, pid_t tid);
void target_close(struct process *process);

/* Starts a walk. A copy with no bytes is made at once, of the little that most walks need. The rest of the
 * stack is read as it is by then. */
void target_begin(struct target *target, pid_t tid, struct stack_copy stack);

/* Code is read from its file if need be. */
bool target_read(struct target *target, uint64_t address, void *bytes, size_t size);

/* For a process that does not tell when it unloads code. It does nothing if that was done just now. */
void target_read_maps(struct target *target);

/* NULL if no code is there. If `is_certain` that there is some, the process's maps are read again. The result
 * lasts until the next call. */
const struct code *target_code(struct target *target, uint64_t address, bool is_certain);

/* The location of an address in a module's data, or 0. Accepts NULL. */
uint32_t target_variable(struct target *target, uint64_t address);
