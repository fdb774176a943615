/* arena.h: the shared memory of one recording. It is one sparse, sealed memfd: this header, then a slot for
 * each thread. A process maps the header and its own slots, and keeps no descriptor.
 * Every profiled process can write all of it, so the collector trusts none of it. */
#pragma once

#include "common/protocol/ring.h"
#include "common/protocol/socket.h"

#include <pthread.h>

enum {
    ARENA_MAX_SLOTS = 32768,
    ARENA_TRACER_CHOOSERS = 256,
    MODULE_FRESH_SECONDS = 600, /* A file that changed so lately may well change again. */
    ARENA_MODULE_BYTES = 896 << 10,
    ARENA_MODULE_UNIT = 32,       /* A module's number is its offset in these units, plus one. */
    ARENA_HEADER_BYTES = 1 << 20, /* Offsets and sizes suit pages of up to 64 KiB. */
    SLOT_HEADER_BYTES = 2048,
    SLOT_SAMPLE_WORDS = 8192,
};

/* Of a module's unwind tables. See common/unwind/entries.h. The last has the index of the first slot that
 * holds it added. */
enum supplement_state { SUPPLEMENT_UNKNOWN, SUPPLEMENT_WANTED, SUPPLEMENT_GIVEN };

/* A module, described once for the whole process tree, so that equal stacks have equal frames everywhere. */
struct shared_module {
    _Atomic uint32_t bytes; /* Setting this claims the entry. 0: the end of the table. */
    _Atomic uint32_t ready;
    _Atomic uint32_t supplement; /* enum supplement_state; a futex. */
    uint32_t supplement_bytes;
    uint32_t pid; /* A process that has it mapped at `start`. */
    uint8_t is_ours : 1;
    uint8_t is_plugin : 1; /* Not loaded with the program. */
    uint8_t is_vdso;
    uint8_t build_id_size;
    _Atomic uint8_t
        is_unused; /* The collector may close the file. The next process to need it clears this. */
    uint64_t start;
    uint64_t file_size, modified_ns; /* Only when there is no build id. */
    char text[];                     /* The build id, then the path and a NUL. */
};

/* Of the whole process since its fork, as the kernel counts. */
struct shared_usage {
    uint64_t cpu_ns, system_ns, children_ns, peak_resident_bytes, faults;
};

/* Cost whose event found no room. */
struct shared_losses {
    _Atomic uint64_t samples, time_ns, events, bytes, calls;
};

/* A pid namespace that is not the collector's, and has no /proc to name it. */
enum { NAMESPACE_UNKNOWN = 1 };

/* What a process means by its next CONTROL_SCOPE. */
struct shared_scope {
    uint32_t modes;   /* 0: end the scope. */
    uint32_t tid;     /* The caller. */
    uint64_t used_ns; /* At the end: the CPU time that its samples should add up to. */
};

/* What `top` and `ps` call a process. */
struct shared_title {
    char thread[16];
    char argument[128]; /* The start of the first. */
};

enum { ROOT_WORDS = 100 };

/* What a thread that has stopped for good may still reach. It is in the process's own memory. */
struct thread_roots {
    uint64_t next;         /* Another thread's, or 0. */
    uint64_t handle;       /* Its pthread_t, which is beside its thread-local storage. */
    uint64_t sp;           /* Its stack is in use from here up. 0: none of it is. */
    uint64_t is_off_stack; /* It is on its alternate stack, which may lie inside the other. */
    struct {
        uint64_t start, size;
    } ours[2];                  /* Where the library keeps addresses of blocks. */
    uint64_t words[ROOT_WORDS]; /* Registers, and the like. */
};

enum scan_state { SCAN_NONE, SCAN_ASKED, SCAN_DONE };

/* A process that exits waits while the collector looks for its leaks. */
struct shared_scan {
    _Atomic uint32_t state; /* enum scan_state; a futex. */
    _Atomic uint64_t roots; /* The first struct thread_roots. */
    uint64_t arguments;     /* Where they and the environment begin, on the first thread's stack. */
    uint64_t environment, environment_bytes; /* The library's copy of it, if it has made one. */
    uint64_t first_handle;                   /* Of the thread that has that stack. */
    uint32_t tid;                            /* Of the one that exits: the first may have ended. */
    _Atomic uint32_t uses_slack;             /* It has asked for the usable size of a block. */
    uint64_t storage_bytes;                  /* At least the size of a thread's static storage. */
};

/* One program in one process. It lives in the first slot that the process claims. */
struct shared_process {
    _Atomic uint32_t modes; /* What to record now. The collector changes it. */
    uint32_t pid, parent_pid;
    uint32_t rank; /* Plus one. */
    uint64_t pid_namespace;
    int64_t start_ns;
    struct shared_usage at_start;
    char name[128];
    uint8_t is_fork;
    struct shared_title first_title, last_title; /* When its program started, and when it ends. */
    int64_t end_ns;                              /* Set with the second. */
    _Atomic uint32_t unloads;        /* Counts dlclose(), after which an address may be in another module. */
    bool hides_malloc;               /* It has a malloc that comes before ours. */
    _Atomic uint64_t runtime;        /* Where it has a struct runtime, or 0. */
    uint64_t registered;             /* Where it has its tree of registered unwind tables, or 0. */
    _Atomic uint64_t quit_handler;   /* What it last set for SIGQUIT. */
    _Atomic uint32_t is_sent_quit;   /* A futex. While the collector has it set, that must not change. */
    _Atomic uint8_t has_mapped_code; /* From a file, by itself. The collector clears it. */
    char unread_runtime[40];         /* An interpreter whose frames cannot be read. */

    _Atomic uint32_t ending; /* enum ending: what the program is about to do. Set after the next two. */
    uint32_t status;
    struct shared_usage at_end;
    _Atomic uint8_t is_confined; /* It has stopped recording, because of its seccomp filter. */

    struct shared_scope scope;
    struct shared_scan scan;
    _Atomic uint32_t awaits_faults; /* A futex. The collector clears it when it has walked their stacks. */

    _Alignas(64) struct shared_losses lost;
    _Atomic uint64_t lost_timer_events;
};

/* The collector opens a thread's perf clock, so the program never holds its descriptor. */
enum perf_state {
    PERF_WANTED,
    PERF_OFFERED, /* Opened, and not yet enabled. */
    PERF_ON,
    PERF_STOPPING, /* The thread waits for the collector to close it. */
    PERF_BARRED,
};

/* The thread is part of the word, because slots are reused. */
static inline uint32_t perf_word(uint32_t tid, enum perf_state state)
{
    return tid << 3 | state;
}

/* One thread at a time, all from one process. The words of its rings follow it. */
struct shared_slot {
    struct ring samples, hooks;
    uint32_t index;
    uint32_t order;         /* The arena's `claims` when this one was claimed. */
    uint32_t leader;        /* The slot that holds this one's process. */
    _Atomic uint32_t perf;  /* perf_word(); a futex. */
    _Atomic int perf_fd;    /* The collector's descriptor, as the signal reports it. */
    _Atomic uint32_t ticks; /* Counts the signals of the CPU timer. */
    _Alignas(128) struct shared_process process;
};

enum slot_state { SLOT_FREE, SLOT_CLAIMED, SLOT_READY, SLOT_ADOPTED };

/* The CPU timers that interrupt no system call. An older kernel sends a timer's signal from the tick's
 * interrupt, even in the middle of a call. But user time grows only at a tick that interrupts user code. */
enum safe_timer { SAFE_TIMER_ANY, SAFE_TIMER_USER, SAFE_TIMER_NONE };

/* Fixed for the recording. */
struct shared_settings {
    uint32_t modes;
    uint32_t root_pid, collector_pid;
    uint64_t pid_namespace;             /* The collector's. */
    uint64_t period_ns, perf_period_ns; /* perf_period_ns is 0 if perf clocks are not used. */
    int64_t tick_ns;
    uint64_t sample_bytes;
    bool process_clock, children, arguments;
    bool has_counter; /* See ticks.h. */
    uint8_t safe_timer;
    bool accepts_eintr; /* The user has chosen a clock that may interrupt calls. */
    uint32_t slot_count;
    uint64_t hook_words;
};

/* Of the first process. See preload/session/exit_wait.h. */
enum exit_wait { EXIT_WAIT_NONE, EXIT_WAIT_EXPECTED, EXIT_WAIT_BEGUN };

struct arena {
    char version[16];
    struct shared_settings settings;
    pthread_mutex_t collector_lives; /* Robust, and held by the collector. */
    _Atomic uint32_t modes;          /* What a new process starts with: none while paused. */
    _Atomic uint32_t claims;         /* Changes when a slot becomes ready. */
    _Atomic uint32_t slots_used;     /* No slot from here on has been claimed. */
    _Atomic uint32_t refusals;       /* Threads that found no slot or no memory. */
    _Atomic uint32_t modules_refused;
    _Atomic uint32_t modules_announced;
    _Atomic uint32_t modules_opened;   /* The same count, as far as the collector has got. A futex. */
    _Atomic uint32_t modules_recalled; /* Changes when an unused one is needed again. */
    _Atomic uint32_t supplements_wanted;
    _Atomic int timer_failure;   /* The errno with which a thread was refused its timer. */
    _Atomic uint32_t is_stalled; /* A writer has given up waiting. The collector clears it. */
    _Atomic uint32_t exit_wait;  /* enum exit_wait; a futex. */
    _Atomic pid_t tracer_choosers[ARENA_TRACER_CHOOSERS]; /* See preload/session/tracer.c. */
    _Alignas(128) _Atomic uint32_t rounds;                /* Counts the collector's passes over a backlog. */
    _Alignas(128) _Atomic int64_t ring_budget;            /* Of the hooks' rings. */
    _Alignas(128) _Atomic uint32_t is_full;               /* A writer has had to wait for room. A futex. */
    _Alignas(128) _Atomic uint32_t doorbell;              /* enum doorbell; a futex. */
    _Alignas(128) _Atomic uint8_t slot_states[ARENA_MAX_SLOTS];
    _Alignas(ARENA_MODULE_UNIT) char modules[ARENA_MODULE_BYTES];
};

_Static_assert(ARENA_MODULE_BYTES / ARENA_MODULE_UNIT + 1 < 1 << 15, "a frame's top bit is taken");
_Static_assert(sizeof(struct arena) <= ARENA_HEADER_BYTES, "the header overlaps the slots");
_Static_assert(sizeof(struct shared_slot) <= SLOT_HEADER_BYTES, "a slot's header overlaps its rings");

static inline bool arena_collector_lives(struct arena *arena)
{
    return !(__atomic_load_n(&arena->collector_lives.__data.__lock, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED);
}

enum doorbell { DOORBELL_QUIET, DOORBELL_SLEEPING, DOORBELL_RUNG };

/* Makes the collector look at everything again. Signal-safe; may change errno. */
static inline void arena_wake_collector(struct arena *arena)
{
    if (atomic_exchange(&arena->doorbell, DOORBELL_RUNG) == DOORBELL_SLEEPING)
        futex_wake(&arena->doorbell);
}

static inline uint64_t slot_bytes(const struct shared_settings *settings)
{
    return (SLOT_HEADER_BYTES + (SLOT_SAMPLE_WORDS + settings->hook_words) * 8 + 0xffff) & ~UINT64_C(0xffff);
}

static inline uint64_t slot_offset(const struct shared_settings *settings, uint32_t index)
{
    return ARENA_HEADER_BYTES + index * slot_bytes(settings);
}

/* The hook ring comes first: a thread that does little touches only the header's page. */
static inline uint64_t *slot_hook_words(struct shared_slot *slot)
{
    return (uint64_t *)slot + SLOT_HEADER_BYTES / 8;
}

static inline uint64_t *slot_sample_words(struct shared_slot *slot, const struct shared_settings *settings)
{
    return slot_hook_words(slot) + settings->hook_words;
}
