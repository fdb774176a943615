/* events.h: what sources say has happened. A stack is a node of the store. */
#pragma once

#include "collector/events/ringprof_monitor.h"
#include "collector/processes/process.h"
#include "common/format/format.h"

struct sample {
    struct thread *thread;
    uint32_t stack;
    int64_t weight_ns;
    bool is_first;    /* A thread's first tick, which may outweigh the thread's whole life. */
    bool is_kernel;   /* No sample of its own, but the kernel's time since the last. */
    uint64_t time_ns; /* 0: not known. */
};

/* CPU time that has been charged, with a sample or without. */
struct cpu_charge {
    struct thread *thread;
    uint32_t cell;
    int64_t ns;
};

/* Page faults of one thread. With no count, it says only that some of the process's were lost. */
struct faults {
    struct thread *thread;
    uint32_t stack; /* 0: they are the library's own. */
    uint64_t count, bytes;
};

/* In the order in which they took effect. */
struct heap_event {
    uint64_t address, size;
    struct thread *thread;
    uint32_t stack;      /* Of an allocation. Its label is still the thread's. */
    uint8_t kind, space; /* From EVENT_FREE on, but neither EVENT_ALLOCATE_AGAIN nor EVENT_SHORT. */
    bool is_after_others;
    bool is_freed; /* An allocation whose free is the very next event. It stands for both. */
};

struct lock_event {
    enum { LOCK_WAIT, LOCK_WAITED, LOCK_RELEASE, LOCK_WAKE } kind;
    struct thread *thread;
    uint32_t stack;
    uint32_t ticket, previous_ticket; /* Of a release, and of the same lock's one before it. */
    uint64_t time_ns;                 /* 0: the call was refused. */
    uint64_t address, size; /* Of the lock that is waited for, or of what holds the futex that is woken. */
};

/* A stretch of an OpenMP region at whose end its threads met. It may stand for several short ones. */
struct phase {
    struct thread *thread; /* The one that opened the region. */
    uint32_t stack, threads;
    uint64_t length_ns, mean_busy_ns, most_busy_ns;
};

struct awaited {
    enum awaited_kind kind;
    uint64_t number;
    const char *path; /* May be NULL. It lasts for the call. */
};

/* A wait that has been charged to a cell. One that is still going on is sent for each whole slice. */
struct one_wait {
    uint32_t cell, flags; /* enum wait_flag */
    struct awaited awaited;
    uint64_t start_ns, length_ns;
    uint64_t doubt_ns;           /* How far its end may be out. */
    uint32_t count;              /* If more than 1, the length is their sum. */
    uint32_t ender, ender_stack; /* A tid. */
};

struct timer_event {
    enum { TIMER_START, TIMER_STOP, TIMER_INHERIT, TIMER_RESIDENT } kind;
    uint32_t id;    /* The process's own, or for a stop how many are left running. */
    uint64_t value; /* Ticks, or bytes. */
};

/* What was seen of a thread from outside. */
struct look {
    enum { LOOK_FIRST, LOOK_NEXT, LOOK_LAST } kind;
    struct thread *thread;
    uint64_t time_ns;
    int64_t running_ns, ready_ns;  /* Since the look before. A wait for a CPU inside a call is left out. */
    uint32_t stack;                /* Of the call that it is blocked in, or 0. */
    struct awaited awaited;        /* In that call. Only if it is not still. */
    uint32_t holder, holder_stack; /* A thread that owns what it awaits, and where that is blocked, or 0. */
    uint32_t turns;                /* On a CPU, since the look before. */
    bool is_blocked;
    bool is_hurried; /* It has lately had several turns between two looks, so many of its calls go unseen. */
    bool is_waking;  /* It was woken during the look. Calls are found so by their number, not by their length.
                      */
    bool is_still;   /* It has not run since the look before. */
    bool has_counts; /* The scheduler's were read, now or before. Otherwise the two times above are 0. */
    bool is_new;     /* This is the first time. */
    bool is_hidden;  /* /proc shows nothing of it. */
    bool lacks_stacks; /* Its process's calls cannot be seen. */
};

/* Cost whose events found no room. */
struct loss {
    uint64_t time_ns, calls, bytes;
    bool has_frees;
};

struct process_end {
    bool is_unannounced;   /* So its usage may be out of date. */
    bool is_unprofiled;    /* Its pid ended in a program that never joined, */
    int64_t unprofiled_ns; /* and its own and all its children's CPU time was this much. */
};

/* With no modes, its end. */
struct scope_event {
    uint32_t modes, tid;
    int64_t used_ns; /* At the end: what its CPU time should add up to. */
};

struct slice {
    uint64_t end_ns;
    bool is_whole; /* Nothing may be left for later. */
    bool is_aged;  /* Whole, or the process's age has doubled: time for what is costly to write. */
};

/* Takes what analyses make of those events, in the terms of ringprof_monitor.h. NULL while nobody wants it.
 */
extern void (*observer)(enum ringprof_event_kind kind, const struct thread *thread, uint32_t stack,
                        uint64_t address, uint64_t size, uint64_t weight);
