/* state.h: the state that every part of the library reads: the process's, and the calling thread's. */
#pragma once

#include "common/format/modes.h"
#include "common/protocol/arena.h"
#include "preload/unwind/unwind.h"

#define EXPORT __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)

/* A ring, and the stack that its next event is told against. */
struct channel {
    struct ring_writer writer;
    struct unwind_walker *walker;
    struct merger *merger; /* NULL until the process has a runtime. */
    uint32_t known; /* So many outermost frames of the walker's last stack have reached the collector. */
    bool truncated; /* Of the last stack that was sent. */
};

enum { LOCK_SITE_BITS = 7 };

enum parking_state { PARKING_NONE, PARKING_ASKED, PARKING_DEFERRED, PARKING_DONE };

/* Outlives its thread, to serve a later one. */
struct thread {
    struct channel hooks;
    uint64_t heap_turn, heap_upper_half; /* Of its latest heap event, and of that one's address. */
    struct sites *sites;                 /* NULL until it has had a few `allocations`. */
    uint64_t allocations;
    uint64_t stalled_at; /* The tail at which the collector was last given up on, plus one. */
    struct shared_slot *slot;
    pid_t tid;

    struct channel samples;
    int timer; /* The kernel's id plus one, or 0. */
    uint32_t ticks;
    int64_t cpu_seen_ns, user_seen_ns;
    int64_t charged_ns;     /* What the samples make of the thread's exact CPU clock. */
    int64_t drift_ns;       /* How far that clock was ahead of the ticks at the latest one that had weight. */
    int64_t checked_ns;     /* When a hook last looked for dodged ticks, by the coarse clock. */
    int64_t checked_cpu_ns; /* The exact clock at that moment, */
    long sleeps;            /* and the kernel's count, or -1. */
    int64_t unpolled_ns;    /* What it has dodged, since the latest sample, while it did not poll. */
    bool has_slept, is_catching_up; /* Since the latest sample. */
    int64_t perf_ns;                /* When the perf clock last fired, */
    uintptr_t perf_pc;              /* and where. */

    struct thread_timers *timers; /* NULL until some are used. */
    void *_Atomic teamwork;       /* Likewise for OpenMP. See runtimes/teams.h. */

    /* From the creating thread to the new one. */
    void *(*function)(void *);
    void *argument;

    bool is_released;
    _Atomic uint8_t parking; /* enum parking_state */
    uint32_t number;         /* In its process. */
    struct thread *next_in_process;

    struct lock_site { /* See hooks/holders.h. */
        const void *lock;
        uintptr_t pc, sp;
    } lock_sites[1 << LOCK_SITE_BITS];
};

enum inside {
    INSIDE_PROGRAM,
    INSIDE_ALLOCATOR, /* What the allocator itself allocates or maps is not recorded again. */
    INSIDE_US,
};

/* A few words. Initial-exec, because the default TLS model may allocate on first use. */
struct local {
    struct thread *thread; /* NULL until the thread is attached. */
    uint8_t inside;
    bool refused;     /* It could not be attached. */
    bool is_spawning; /* In posix_spawn() or popen(). Before glibc 2.29 they may call fork(), and then exec
                         past the hooks. */

    /* The program's view of the signal that this thread's clock uses. See clocks/signals.h. */
    uint8_t clock_signal;
    bool blocks_only_sentinel; /* It has blocked the sentinel but not the clock signal. */
    bool is_waiting;           /* Under a mask of the call's own, which is then the whole truth. */
    pid_t vfork_child;         /* A vfork child that has used this TLS. */

    uint8_t sample_flags;  /* For a sample that is about to be let through. */
    stack_t tight_stack;   /* The program's alternate stack, if it has no room for two signals. */
    uint64_t held_signals; /* What we added to the mask of the latest handler there. */
    /* The lock that it is blocked on, or NULL, and the stack pointer of the caller. */
    const void *awaited_lock;
    uintptr_t awaited_sp;
    struct lock_wait { /* See hooks/locks.c. */
        const void *lock;
        uint64_t earlier_release;
        bool is_sent;
    } global_wait;

    /* See heap/sampling.h. */
    uint64_t bytes_to_pass, bytes_drawn, random;

    /* Between operator new or delete and the calls that it makes. See hooks/new.c. */
    uintptr_t recent_block;
    size_t recent_size;
    size_t new_size; /* Plus one; 0 outside operator new. */
    void *deleting;
};

extern _Thread_local struct local local __attribute__((tls_model("initial-exec")));

/* The recording that this process belongs to. A fork inherits it. */
struct session {
    struct arena *arena; /* NULL: none. */
    struct shared_settings settings;
    bool is_confined; /* By a seccomp filter: make no system call that the program has not asked for. */
    const struct runtime
        *_Atomic runtime;          /* The interpreter whose frames join the stacks, if one was found. */
    _Atomic bool edits_stacks;     /* It has that, or has had an OpenMP region. */
    bool hides_forks;              /* The kernel has no MADV_WIPEONFORK (Linux 4.14). */
    char text[SESSION_TEXT_BYTES]; /* The value of SESSION_VARIABLE. */
};

extern struct session session;

#ifdef __aarch64__
enum { LARGEST_PAGE = 65536 };
#else
enum { LARGEST_PAGE = 4096 };
#endif

/* The kernel zeroes this in the child of any fork, also of one that no hook sees, so a child never writes to
 * its parent's rings. Where it cannot, `modes` points at `possible_modes`, and a hook that may have work asks
 * the kernel which process this is. */
struct process {
    /* NULL: not yet started, or newly forked. Points at a zero when nothing is recorded. */
    _Alignas(LARGEST_PAGE) const _Atomic uint32_t *modes;
    struct shared_process *shared;   /* NULL: it has joined no session. */
    _Atomic uint32_t possible_modes; /* With MODE_UNSURE. */
    pid_t pid;
    uint32_t leader;
    _Atomic bool has_left;        /* It waits to exit, and the collector may have cleared its slots. */
    _Atomic bool has_raw_threads; /* Made by clone(): `local` may be another thread's, or not be there. */
    const struct local *_Atomic exiting; /* The thread that is held back at its exit, */
    _Atomic bool is_parking;             /* and whether it stops the others. See session/parking.h. */
    int timer;                           /* As in a thread, for the process-wide clock. */
    void (*_Atomic before_end)(void);    /* If a hook has work left for when the program ends. */

    _Atomic(struct thread *) threads;
    _Atomic uint32_t thread_count;
    _Atomic(struct thread *) sites_maker; /* In sites_create(). */
    _Atomic(struct shared_slot *) newest_slot;

    _Alignas(128) _Atomic uint64_t heap_turn;                      /* See heap/heap.h. */
    _Alignas(128) _Atomic uint64_t released[ARENA_MAX_SLOTS / 64]; /* A bit for each thread's number. */
};

extern struct process process;

enum { MODE_UNSURE = 1 << 29 };

/* Starts the library, or joins the recording after a fork. Returns the modes in force. */
uint32_t process_begin(void);

/* Joins a collector of its own, in a process that nothing records. Returns NULL, or what is wrong. */
const char *process_join_for_scopes(void);

/* The modes to record at this moment. After it, `next` is filled in. */
static inline uint32_t process_modes(void)
{
    const _Atomic uint32_t *modes = process.modes;
    uint32_t now = likely(modes) ? atomic_load_explicit(modes, memory_order_relaxed) : MODE_UNSURE;
    return likely(!(now & MODE_UNSURE)) ? now : process_begin();
}

/* Whether one of these is among them. For hot hooks: one that has nothing to do makes no system call. */
static inline bool process_records(uint32_t wanted)
{
    const _Atomic uint32_t *modes = process.modes;
    uint32_t now = likely(modes) ? atomic_load_explicit(modes, memory_order_relaxed) : process_begin();
    return now & wanted && (likely(!(now & MODE_UNSURE)) || process_begin() & wanted);
}

/* The same modes, in a process that is known to be no new fork. */
static inline uint32_t process_known_modes(void)
{
    const _Atomic uint32_t *modes = process.modes;
    return *(modes == &process.possible_modes ? &process.shared->modes : modes) & ~MODE_UNSURE;
}

/* From now on this process records nothing. */
static inline void process_stop_recording(void)
{
    static const _Atomic uint32_t no_modes, unsure = MODE_UNSURE;
    process.modes = session.hides_forks && process.shared && !session.is_confined ? &unsure : &no_modes;
}

/* Whether this is a vfork child, which runs in its parent's memory. Costs a system call. */
static inline bool process_is_vfork_child(void)
{
    return !session.is_confined && getpid() != process.pid;
}

/* Hooks that run between these two calls only pass the call on. */
static inline uint8_t inside_enter(enum inside inside)
{
    uint8_t before = local.inside;
    *(volatile uint8_t *)&local.inside = inside;
    atomic_signal_fence(memory_order_seq_cst);
    return before;
}

static inline void inside_leave(uint8_t before)
{
    atomic_signal_fence(memory_order_seq_cst);
    *(volatile uint8_t *)&local.inside = before;
}

#pragma GCC visibility pop
