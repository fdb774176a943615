/* target.h: another process's memory and code, read through /proc without stopping it. */
#pragma once

#include "collector/store/modules.h"
#include "collector/store/stacks.h"
#include "collector/system/recording.h"
#include "common/runtimes/runtime.h"
#include "common/unwind/tables.h"

/* An executable mapping. */
struct code {
    struct mapping mapping; /* Its path is NULL once `module` has been looked for. */
    uint32_t module;        /* 0: generated code, or a file that cannot be read. */
    struct segments segments;
};

struct target {
    struct address_space space;
    pid_t pid;
    struct jit_owner *jit;
    int memory_fd;
    pid_t tid;                /* Of the thread that is being walked. */
    ARRAY(struct code) codes; /* By address. */
    uint64_t next_maps_ns;
    uint32_t unloads;
    uint32_t frames_walked; /* In the latest walk. */
    bool
        lacked_maps; /* Since target_begin(), an address may have been in code that is too new to be known. */
    struct idmap frame_sizes, verdicts; /* Of walk.c: what was found in the code that is mapped now. */

    /* Of interpreter.c: the runtime, and the ids of the frames that were met since it last freed code. */
    union runtime_copy copy;
    uint64_t deaths;
    struct idmap line_ids;
    ARRAY(uint64_t) lines;
};

/* Returns NULL, with errno set, if the process's memory is closed to us. */
struct target *target_open(pid_t pid, pid_t tid, struct jit_owner *jit);
void target_close(struct target *target); /* Accepts NULL. */

/* Starts a walk, and copies the top of the stack at once. */
void target_begin(struct target *target, pid_t tid, uint64_t sp, uint32_t unloads);

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size);

/* NULL if no code is there. If `is_certain` that there is some, the process's maps are read again. The result
 * lasts until the next call. */
const struct code *target_code(struct target *target, uint64_t address, bool is_certain);
