/* proc.h: what the kernel says about other processes. */
#pragma once

#include "common/base/array.h"
#include "common/protocol/arena.h"

#include <stdio.h>

struct proc_status {
    char name[16]; /* Its first thread's. */
    char state;
    pid_t parent;
    uint64_t threads;
    bool is_fork;     /* It has run no program of its own. */
    bool has_program; /* No exec is half done, and its memory is open to us. */
    int wait_status;  /* Of a zombie. */
    uint64_t resident_bytes;
    struct shared_usage usage; /* Without the peak. */
};

/* Whether /proc is there, and is that of our pid namespace. */
bool proc_is_ours(void);

/* Reads the file that the format names under /proc, as text. Returns its length: 0 if it is not there, or if
 * /proc belongs to another pid namespace. */
size_t proc_read(char *text, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));

uint32_t proc_rank(pid_t pid); /* As rank_find(). */

bool proc_status(pid_t pid, struct proc_status *status);

/* Of a thread, whether or not it is its process's first. */
struct proc_family {
    pid_t process, parent;
    pid_t inner; /* Its id in its own namespace. 0 before Linux 4.1. */
};

bool proc_family(pid_t tid, struct proc_family *family);

/* The threads of a process, or with 0 all processes. */
typedef ARRAY(pid_t) pid_list;
void proc_list(pid_list *ids, pid_t pid);

/* What the kernel told a program as it started. */
struct proc_program {
    pid_t tid; /* A thread that has it: the first may have ended. */
    uint64_t entry;
    uint64_t hash; /* Another after an exec. */
    bool has_loader;
};

/* Fails too for a zombie, and for a program of another word size. */
bool proc_program(pid_t pid, struct proc_program *program);

bool proc_shares_tmp(pid_t pid);

/* Whether it is gone or a zombie. Without /proc, a zombie seems to live. */
bool proc_has_ended(pid_t pid);

/* A line of a process's maps. */
struct proc_mapping {
    uint64_t start, end, offset, inode;
    uint32_t device;
    bool is_readable, is_writable, is_code, is_shared, is_vdso;
    const char *path; /* NULL unless it is a file's. */
    const char *name; /* That, or one like "[stack]", or empty. */
    char line[PATH_MAX + 128];
};

/* As one of its threads sees them: a process's own are empty once its first thread has ended. NULL on
 * failure. */
FILE *proc_open(pid_t pid, pid_t tid, const char *name);
bool proc_next_mapping(FILE *maps, struct proc_mapping *mapping);

/* Whether it is of the preloaded library or its private unwinder, and whether it is a recording's shared
 * memory. */
bool proc_maps_library(const struct proc_mapping *mapping);
bool proc_maps_arena(const struct proc_mapping *mapping);

struct proc_amount {
    uint64_t start, end, bytes;
};

/* A field of the next mapping in smaps, such as "Rss:". `smaps` may be NULL. */
bool proc_next_amount(FILE *smaps, const char *field, struct proc_amount *amount);

/* The wait status of a process that has been reaped, where the kernel keeps it (Linux 6.15). */
bool proc_exit_status(int pidfd, int *wait_status);

/* Our pid for a process of another pid namespace, whose first slot is at that offset, or 0. */
pid_t proc_translate(uint64_t pid_namespace, pid_t pid, uint64_t slot_offset);

/* Likewise for one of its threads, given our pid for it. */
pid_t proc_translate_thread(pid_t pid, pid_t tid);
bool proc_translates_threads(void); /* Linux 4.1. */

/* The most that the process has had resident, or 0. */
uint64_t proc_peak_resident_bytes(pid_t pid);
