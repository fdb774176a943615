/* process.h: the profiled processes and their threads, as the collector knows them. */
#pragma once

#include "collector/heap/heap.h"
#include "collector/store/stacks.h"
#include "collector/system/recording.h"

/* The wait for a lock that a thread is in. */
struct lock_wait {
    uint32_t cell; /* 0: none. */
    uint64_t since_ns, charged_ns;
};

/* For a thread that dodges ticks: stacks. */
struct polling {
    uint32_t place; /* Where it last read its clock. */
    uint32_t tick;  /* Where a tick has found it since it began to read it there, or 0. */
};

struct thread {
    struct process *process;
    uint64_t serial; /* Unique among threads and processes. */
    uint32_t tid;    /* 0: stands for cost that belongs to no known thread. */
    char name[16];
    uint64_t start_ns, end_ns;
    bool changed;  /* Since it was last written. */
    bool has_left; /* Its slot has passed to another thread. */
    bool is_pinned;

    struct idmap cell_ids;
    ARRAY(uint32_t) cells, dirty_cells;
    uint32_t timer; /* The innermost running one: it labels the thread's costs. */
    struct thread_timers *timers;

    int64_t settled_ns; /* Of its CPU clock: what was sampled, or came before it joined. */

    struct polling polling;
    int64_t ready_ns; /* The scheduler's count, as last read. */

    uint64_t last_allocated[SPACE_COUNT];
    struct block last_freed;
    bool last_was_temporary;

    struct life *life; /* NULL unless its elapsed time is being recorded. */
    struct lock_wait lock_wait;
};

/* A ring, and the stack of its latest event: nodes[n] is the stack of the n outermost frames. */
struct stream {
    struct ring_reader reader;
    uint32_t depth;
    uint32_t nodes[EVENT_MAX_DEPTH + 1];
};

struct slot {
    struct shared_slot *shared;
    uint32_t index;
    struct process *process;
    struct thread *thread; /* NULL before the first one starts. */

    int perf_fd;
    uint32_t perf_tid, perf_ticks;
    bool perf_enabled;

    struct stream hooks, samples;
    uint64_t hooks_end;                /* How far this round of a drain reads. */
    uint64_t hooks_goal, samples_goal; /* What had been written when the drain began. */
};

/* CPU time of a pid since its fork. An exec passes it on to the next program. */
struct account {
    int64_t settled_ns;          /* Of the process's own clock. */
    int64_t advance_ns;          /* The part of that which was charged before its threads were settled. */
    int64_t settled_children_ns; /* Of its waited-for children's time. */
    int64_t loading_wall_ns;     /* The same as the next, in elapsed time. */
    int64_t exit_allowance_ns;   /* How long its profiled children may have taken to exit. */
    int64_t loading_ns;          /* What the kernel and the loader took before the program joined. */
    uint32_t children;
    bool has_unprofiled_child;
};

/* One program in one process, or a pid that has been announced and has yet to join. */
struct process {
    uint64_t serial;
    pid_t pid;        /* In our namespace. 0: not found there. */
    pid_t parent_pid; /* Likewise. */
    bool is_foreign;  /* In another pid namespace: its thread ids mean nothing here. */
    bool is_root;     /* The pid that the user started. */
    bool is_awaited;  /* The recording lasts as long as it does. */
    uint64_t pid_namespace, parent_serial;
    int pidfd;
    bool is_dead;   /* The pid has ended. */
    bool is_ended;  /* All its events are in. It is forgotten after the next slice. */
    bool is_hidden; /* It never joined, so the profile does not list it. */
    bool changed, is_active;

    struct shared_process *shared; /* NULL before it joins and after it ends. */
    char name[128];
    bool is_fork, has_new_title;
    struct bytes arguments;
    uint64_t start_ns, end_ns, refreshed_ns;
    uint64_t peak_age_ns; /* Its age when its peak was last written. */
    enum ending ending;
    int status;

    struct shared_usage base, usage;     /* When this program started, and the latest. */
    struct shared_usage successor_usage; /* The latest, after an exec of a program that has not joined. */
    uint64_t resident_bytes, peak_resident_bytes;
    struct account account;
    struct shared_losses reported;
    bool is_damaged, is_confined; /* Each has been noted. */

    ARRAY(struct slot *) slots;
    ARRAY(struct thread *) threads, dirty_threads;
    size_t threads_after_sweep;
    uint64_t threads_started;
    uint64_t ready_ns;   /* How long they were seen to wait for a CPU, plus one. */
    struct thread *rest; /* The thread with tid 0, once it is needed. */
    struct jit_owner jit;
    struct heap heap;

    ARRAY(uint32_t) timer_names; /* By the process's own ids. */
    bool has_running_timers, has_lost_timers;
    uint32_t scope_modes; /* Recorded in this slice for its scope. */

    bool had_scope;
    bool was_paused;
    bool has_wall;
    bool has_unseen_calls; /* Its blocked calls cannot be seen. */
    struct target *target;
    struct locks *locks;
};

/* In order of arrival, so parents come before their children. */
extern struct processes {
    struct process **items;
    size_t count, capacity;
} processes;

struct process *process_create(pid_t pid);
void process_destroy(struct process *process); /* The caller takes it off the list. */

/* The one that has this pid now, or NULL. */
struct process *process_find(pid_t pid);

struct thread *thread_create(struct process *process, uint32_t tid);

/* Takes the cost that has no known thread. */
struct thread *process_rest(struct process *process);

/* Forgets the threads that have left and that nothing refers to any more. Call with no cell dirty. */
void process_sweep_threads(struct process *process);
