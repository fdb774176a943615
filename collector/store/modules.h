/* modules.h: the modules that stacks pass through. Each file is opened as soon as a process announces it, so
 * it can be named after it has been rebuilt or deleted. Ids count from 1. */
#pragma once

#include "symbolize/symbolize.h"

#include <sys/types.h>

/* Never moves, and its identity does not change once it is made. */
struct module {
    struct symbol_module identity;
    _Atomic int fd;         /* -1: not found, or closed. */
    uint64_t device, inode; /* Of the file that was last open. */
    bool is_unused;         /* No process has asked for it since it was marked so. */
    bool is_ours;
    bool is_plugin; /* Not loaded with the program. It may be loaded again from another copy. */
    bool is_early;  /* Announced before it was loaded, and so without its build id. */
    bool is_found;  /* In a process's maps, before any process announced it. */
};

const struct module *module_get(uint32_t id);
uint32_t module_count(void);

/* Has the next process that needs it say so. Only then may it be closed: that process has it opened again. */
void module_mark_unused(uint32_t id);
void module_close(uint32_t id);

/* Takes in the modules that were announced since the last call. */
void modules_poll(void);

/* Steps through the announcements that have been taken in, from a `number` of 0. Returns 0 after the last. */
struct shared_module;
uint32_t module_next_announced(uint32_t *number, struct shared_module **entry);

/* Remembers the process's chroot, to find modules in that come to light only after it has ended. */
void modules_note_root(pid_t pid);

/* The module that a frame's number stands for. A number that means nothing gets a module that says so. */
uint32_t module_of_number(uint32_t number);

/* A part of a file, as a process's maps show it. */
struct mapping {
    pid_t pid;
    uint64_t start, end;
    uint64_t offset, inode;
    uint64_t head; /* Where the start of its file is mapped. */
    char *path;
};

/* Its module, whether or not that has been announced. 0: the file cannot be had, or is no ELF file.
 * `memory_fd` reads the process's memory. */
uint32_t module_of_mapping(const struct mapping *mapping, int memory_fd);

/* The code that a process has generated. See struct jit_owner. */
uint32_t module_add_jit(pid_t pid, pid_t inner_pid);

/* The kernel's code in every process. */
uint32_t module_of_vdso(void);

/* All interpreted code. */
uint32_t module_of_scripts(void);
