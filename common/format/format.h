/* format.h: the records of a .rprof file, as the writer takes them and the reader decodes them.
 * docs/format.md gives the bytes.
 *
 * Every value here is stored in files: add enumerators and fields at the end, and never renumber. A reader
 * skips records and trailing fields that it does not know, and reads missing fields as zero.
 * Ids count from 1 within each type, in order of definition; 0 means none. A record refers only to ids that
 * are already defined. Times are nanoseconds since the recording began. */
#pragma once

#include "common/format/measures.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Which allocator a block came from. Spaces may overlap, so they are never added together. */
enum space { SPACE_HEAP, SPACE_MAPPED, SPACE_POOL, SPACE_COUNT };

/* A location with no module is a marker, and its address is one of these. */
enum marker {
    MARKER_TRUNCATED,      /* Outermost in a stack that does not reach its thread's first frame. */
    MARKER_LOST,           /* Alone: cost whose event did not fit in a ring. */
    MARKER_UNSAMPLED,      /* Alone: time that no sample covers. */
    MARKER_RINGPROF,       /* Innermost: the profiler's own work. */
    MARKER_RELEASED_BY,    /* Between the two stacks of COLUMN_LOCK_RELEASE. */
    MARKER_BLOCKED,        /* Alone: blocked in a call that could not be seen. */
    MARKER_UNSEEN_RELEASE, /* In place of the releaser's stack. */
    MARKER_ELIDED,         /* Between the outermost and the innermost frames of a stack that is too deep. */
    MARKER_KERNEL,         /* Alone: time in a kernel that cannot be sampled there. */
    MARKER_GIL,            /* Innermost: a wait for an interpreter's global lock. */
    /* Alone: resident memory that is no block's. */
    MARKER_FREE,
    MARKER_STACKS,
    MARKER_FILES,
    MARKER_GLOBALS,
    MARKER_UNSEEN,
    MARKER_INHERITED,
    MARKER_UNMEASURED,
    MARKER_REGION,  /* Between the code that opened an OpenMP region and the entry of its body. */
    MARKER_BARRIER, /* In place of that while the thread is at one of the region's barriers. */
    MARKER_LOADING, /* Alone: a fork or an exec, the loader and our start, before sampling begins. */
    MARKER_EXIT,    /* Alone: the kernel's work to end the children of a process. */
    MARKER_COUNT,
};

enum ending {
    ENDING_RUNNING, /* It had not ended when the record was written. */
    ENDING_EXIT,    /* By exit() or a return from main, so exit handlers ran. `status` is the status. */
    ENDING_QUICK,   /* By _exit() or the like. `status` is the status, or STATUS_UNKNOWN. */
    ENDING_SIGNAL,  /* `status` is the signal, or 0 if that is unknown. */
    ENDING_EXEC,    /* Replaced by another program. */
};

enum { STATUS_UNKNOWN = 256 };

enum note {
    NOTE_TEXT,         /* The text is the whole message. */
    NOTE_LOST_SAMPLES, /* `count` samples did not fit in a ring. */
    NOTE_LOST_EVENTS,  /* `count` allocation events are missing, so heap figures are incomplete. */
    NOTE_UNSEEN_TIME,  /* `count` CPU nanoseconds went to programs that were not profiled. */
    NOTE_PAUSED,       /* Recording was paused for `count` nanoseconds. */
    NOTE_TICK_ONLY,    /* No perf clock ran, so the kernel's tick limits the rate. The text says why. */
    NOTE_ATTACHED,     /* Samples were taken from outside: by perf, or by ptrace if `count` is 1. */
    NOTE_SCANNED, /* The process was scanned for leaks, and its blocks with no RECORD_LEAK were reachable. */
};

/* What a thread waited for, and what the wait's `number` is. That is UINT64_MAX where there were too many to
 * keep. */
enum awaited_kind {
    AWAITED_UNKNOWN,
    AWAITED_FILE,     /* It has a path. */
    AWAITED_PIPE,     /* The descriptor. */
    AWAITED_SOCKET,   /* Likewise. */
    AWAITED_OTHER_FD, /* Likewise, and the path is its kind, such as "eventfd". */
    AWAITED_ANY_FD,   /* One of several descriptors. */
    AWAITED_CHILD,
    AWAITED_SLEEP,
    AWAITED_SIGNAL,
    AWAITED_FUTEX,      /* The address, unless the wait has a variable. Only the stack says what it is for. */
    AWAITED_LOCK,       /* Likewise, but timed as a lock, or with the value that a contended one has. */
    AWAITED_ZERO,       /* Likewise, with the value 0, as an empty semaphore has. */
    AWAITED_FILE_LOCK,  /* It has a path. */
    AWAITED_SEMAPHORES, /* The id of a System V set. */
    AWAITED_IO,         /* With no one descriptor. */
    AWAITED_NO_CALL,    /* A page fault, or a stop. */
    AWAITED_COUNT,
};

static inline bool awaited_is_futex(uint64_t kind)
{
    return kind >= AWAITED_FUTEX && kind <= AWAITED_ZERO;
}

enum wait_flag {
    WAIT_TIMED = 1 << 0,      /* By a hook. Otherwise it was seen from outside, as timed ones also are. */
    WAIT_UNFINISHED = 1 << 1, /* Any wait of that thread and sort in a later slice replaces it. */
    WAIT_HELD = 1 << 2,       /* The ender was not seen to end it, but was found to own the lock. */
};

enum thread_flag {
    THREAD_MAIN = 1 << 0,   /* Its process's first thread. */
    THREAD_CHOSEN = 1 << 1, /* time_thread lists it. */
};

struct bytes {
    const void *data;
    size_t size;
};

/* First in every file, once. */
struct record_recording {
    uint64_t start_unix_ns;
    uint64_t begin_ns; /* Where this file starts: not 0 after a rotation. */
    uint64_t modes;
    uint64_t rate_hz;      /* As asked. */
    uint64_t sample_bytes; /* Not 0: heap figures are estimates, already scaled. */
    uint64_t rank;         /* The MPI or Slurm rank plus one. */
    struct bytes host;
    struct bytes session; /* Names the collector's socket while the file is locked. */
};

/* One program in one process: an exec starts another. The first is the one that the user started. Written
 * again, whole and with the same id, when something changes. */
struct record_process {
    uint64_t id, parent, pid;
    uint64_t start_ns, end_ns; /* While it runs, end_ns is when the record was written. */
    uint64_t ending, status;
    uint64_t user_ns, system_ns, peak_resident_bytes;
    struct bytes name;
    struct bytes arguments; /* Each ends with a NUL. Empty unless asked for. */
    uint64_t threads;       /* How many it has started, with or without a cost. 0: not known. */
    uint64_t ready_ns;      /* How long they were seen to wait for a CPU, plus one. 0: not known. */
    uint64_t cpus;          /* How many its threads may run on. 0: not known. */
    uint64_t cpu_limit;     /* Its cgroup's, in thousandths of a CPU. 0: none is known. */
    uint64_t throttled_ns;  /* The length of the periods in which that limit was reached. */
    uint64_t rank;          /* Plus one. 0: the recording's. */
};

/* Written again in the same way. */
struct record_thread {
    uint64_t id, process, tid, flags;
    uint64_t start_ns, end_ns; /* end_ns is 0 if it lasts as long as its process. */
    struct bytes name;
};

struct record_module {
    uint64_t kind; /* enum symbol_kind */
    uint64_t file_size, modified_ns;
    struct bytes path, build_id;
};

/* An address to look up as it is: a return address has been moved one byte back. */
struct record_location {
    uint64_t module, address;
};

/* A stack is its innermost node. */
struct record_node {
    uint64_t parent, location;
};

struct record_string {
    struct bytes text;
};

/* The fields of struct symbol_frame that belong to the function. `name` and `file` are strings. */
struct record_function {
    uint64_t module, name, file, line, address;
};

struct named_frame {
    uint32_t function, file, line; /* `file` is a string. */
};

/* Names a location, which until then has no name. */
struct record_name {
    uint64_t location;
    uint64_t quality; /* enum symbol_quality of the source that gave the name. */
    size_t count;
    const struct named_frame *frames; /* Innermost first; all but the last were inlined. */
    uint64_t wrappers;                /* So many of the first only pass a request for memory on. */
    uint64_t caller; /* Of a RECORD_CHOICE, which names shared code where it follows this location. */
};

/* Costs, memory and timer totals belong to the latest slice. Slices never overlap, and may leave gaps. */
struct record_slice {
    uint64_t start_ns, end_ns;
    uint64_t resolution_ns; /* How much time a short moment stands for. 0: its costs have no moments. */
};

struct cost {
    uint32_t node;
    int64_t value;
};

enum { MOMENT_STEPS = 8 }; /* Moments count in these parts of the resolution. */

/* When some of a cost fell. It may lie before its slice. */
struct moment {
    uint32_t cost;          /* An index into the record's costs. */
    uint64_t start, length; /* A sample has no length. */
};

struct record_costs {
    uint64_t thread, timer; /* `timer` is the innermost one that was running. */
    uint64_t space, column;
    size_t count;
    const struct cost *costs; /* In ascending order of node. */
    size_t moment_count;
    const struct moment *moments; /* In ascending order of start. */
};

/* A process's own peaks are those of the spaces, and then this. Its parts of the tree's come after them. */
enum { PEAK_RESIDENT = SPACE_COUNT, PEAK_OF_TREE, PEAK_KINDS = 2 * PEAK_OF_TREE };

/* Which of them a column describes, or PEAK_KINDS. */
static inline unsigned peak_kind(enum column column, enum space space)
{
    return column == COLUMN_PEAK            ? space
           : column == COLUMN_RESIDENT      ? PEAK_RESIDENT
           : column == COLUMN_TREE_PEAK     ? PEAK_OF_TREE + space
           : column == COLUMN_TREE_RESIDENT ? PEAK_OF_TREE + PEAK_RESIDENT
                                            : PEAK_KINDS;
}

/* Drops the earlier costs of this process's peak of that kind. The new ones follow. */
struct record_peak {
    uint64_t process, kind, time_ns, bytes;
    uint64_t tree_bytes; /* Of all the parts that have this time. */
};

/* The largest sizes seen in the slice. */
struct record_memory {
    uint64_t process, resident_bytes, heap_bytes, mapped_bytes, pool_bytes;
};

/* A named timer at one place in the tree of timers. Defined in order of first use. */
struct record_timer {
    uint64_t parent;
    struct bytes name;
};

struct record_timer_total {
    uint64_t thread, timer;
    uint64_t calls, inclusive_ns, self_ns; /* These add up over slices. */
    uint64_t resident_bytes;               /* At about its last stop. */
};

struct record_monitor {
    struct bytes name, result;
};

/* Something that the numbers lack. Counts of one kind add up. */
struct record_note {
    uint64_t kind, process, count;
    struct bytes text;
};

/* A wait, and perhaps shorter ones that are like it. A sleep in the kernel is a wait. */
struct record_wait {
    uint64_t thread, timer, node, flags;
    uint64_t kind, number, variable; /* `variable` is a location. */
    struct bytes path;
    uint64_t ender, ender_node; /* The tid and the stack that ended it, or 0. */
    uint64_t start_us, length_us;
    uint64_t others, others_us; /* How many, and their sum. */
    uint64_t others_span_us;    /* They fell in so much time before the slice's end. */
};

/* What the scheduler has counted for a thread in the slice. For the rest of its life it was blocked. */
struct record_states {
    uint64_t thread, running_us, ready_us;
};

/* Blocks that nothing reachable pointed to at the exit. */
struct record_leak {
    uint64_t thread, timer, node;
    uint64_t holder; /* The stack of a lost block that they hang from, or 0. */
    uint64_t bytes, blocks;
};

/* A frame that is missing wherever `callee` follows `caller` in a stack. These and `jump` are locations. */
struct record_tail_call {
    uint64_t caller, callee; /* The second is 0 where the stack ends. */
    uint64_t step;           /* Its place among those of this pair, from 0 for the outermost. */
    uint64_t jump, is_exact; /* Unless it is, only the function is certain. */
};

/* Last in a file that was finished. One that has records after it counts for nothing. */
struct record_end {
    uint64_t time_ns;
};

enum record_type {
    RECORD_RECORDING = 1,
    RECORD_PROCESS,
    RECORD_THREAD,
    RECORD_MODULE,
    RECORD_LOCATION,
    RECORD_NODE,
    RECORD_STRING,
    RECORD_FUNCTION,
    RECORD_NAME,
    RECORD_SLICE,
    RECORD_COSTS,
    RECORD_PEAK,
    RECORD_MEMORY,
    RECORD_TIMER,
    RECORD_TIMER_TOTAL,
    RECORD_MONITOR,
    RECORD_NOTE,
    RECORD_END,
    RECORD_WAIT,
    RECORD_STATES,
    RECORD_LEAK,
    RECORD_TAIL_CALL,
    RECORD_CHOICE,
    RECORD_TYPE_COUNT,
};

struct record {
    enum record_type type;
    union {
        struct record_recording recording;
        struct record_process process;
        struct record_thread thread;
        struct record_module module;
        struct record_location location;
        struct record_node node;
        struct record_string string;
        struct record_function function;
        struct record_name name;
        struct record_slice slice;
        struct record_costs costs;
        struct record_peak peak;
        struct record_memory memory;
        struct record_timer timer;
        struct record_timer_total timer_total;
        struct record_monitor monitor;
        struct record_note note;
        struct record_end end;
        struct record_wait wait;
        struct record_states states;
        struct record_leak leak;
        struct record_tail_call tail_call;
    };
};
