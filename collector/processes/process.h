/* process.h: which processes and threads exist. What a source or an analysis knows of one is in `states`. */
#pragma once

#include "collector/system/recording.h"
#include "collector/system/task.h"
#include "common/base/array.h"

#include <sched.h>

enum { MAX_STAGES = 20, KERNEL_NAME_LENGTH = 15 };

/* Generated code has a module for each process, made when it is first met. */
struct jit_owner {
    int pid;       /* As its threads' ids are counted. */
    int inner_pid; /* Not 0: it has a /tmp of its own, perhaps, and this pid there. */
    uint32_t module;
    uint64_t time_ns; /* Of the stack that is being added. 0 while it makes no difference. */
    struct generated *generated;
};

struct thread {
    struct process *process;
    uint64_t serial; /* Unique among threads and processes. */
    uint32_t tid;    /* 0: stands for cost that belongs to no known thread. */
    uint32_t label;  /* For the costs that it causes now. */
    uint64_t handle; /* Its pthread_t. */
    char name[64];
    bool has_own_name; /* From a runtime, and not from the kernel. */
    uint64_t start_ns, end_ns;
    int64_t start_cpu_ns, start_ready_ns; /* What the scheduler had counted by the start, if that is known, */
    int64_t running_ns, ready_ns;         /* and when it was last asked, */
    uint64_t counted_ns;                  /* which was then, or 0. */
    uint64_t idle_since_ns, named_ns;     /* The first is 0 unless it is known to be blocked. */
    bool changed;                         /* Since it was last written. */
    bool has_left;                        /* No more events will come from it. */
    struct thread_cells *cells;
    void *states[MAX_STAGES];
};

/* One program in one process, or a pid that has been announced and has yet to join. */
struct process {
    uint64_t serial, parent_serial;
    pid_t pid, parent_pid; /* In our namespace. 0: not found there. */
    struct jit_owner jit;
    int pidfd;
    bool is_foreign; /* In another pid namespace: its thread ids mean nothing here. */
    bool is_root;    /* The pid that the user started. */
    bool is_awaited; /* The recording lasts as long as it does. */
    bool is_dead;    /* The pid has ended. */
    bool is_ended;   /* All its events are in. It is forgotten after the next slice. */
    bool changed, is_active, had_children, had_scope;

    struct shared_process *shared; /* What it says of itself. NULL before it joins and after it ends. */
    bool has_joined;
    bool is_attached;            /* It has no library: the collector speaks for it. */
    struct target *target;       /* NULL until it is read from outside. */
    uint32_t modes, scope_modes; /* In force now, and recorded in this slice for its scope. */

    char name[128];
    struct bytes arguments;
    uint32_t rank; /* Plus one. */
    uint64_t start_ns, joined_ns, end_ns, refreshed_ns;
    uint64_t written_age_ns; /* Its age when it was last written whole. */
    enum ending ending;
    int status;

    struct shared_usage base, usage;  /* When this program started, and the latest. */
    uint64_t ready_ns;                /* How long its threads were seen to wait for a CPU, plus one. */
    cpu_set_t cpus;                   /* Those that the ones that waited may run on. */
    uint64_t cpu_limit, throttled_ns; /* As in its record. */
    uint64_t resident_bytes, peak_resident_bytes;
    uint64_t allocated_bytes[SPACE_COUNT]; /* The most in this slice. */

    ARRAY(struct thread *) threads, dirty_threads;
    size_t threads_started, threads_after_sweep;
    struct thread *rest; /* The thread with tid 0, once it is needed. */
    void *states[MAX_STAGES];
};

/* In order of arrival, so parents come before their children. */
extern struct processes {
    struct process **items;
    size_t count, capacity;
    bool some_have_died; /* Set along with an `is_dead`. */
} processes;

struct process *process_create(pid_t pid);

/* Sets `is_dead` as soon as the pid ends. Where no pidfd can be had (Linux 5.3), the last two do. */
void process_watch(struct process *process);
void process_mark_dead(struct process *process);

/* Marks one dead that is about to be. Its real end, which frees the shared memory, still wakes the collector.
 */
void process_end_early(struct process *process);

/* Looks at those that have no pidfd: now, or if it is time to. The second returns when it next will be. */
void processes_look_for_ends(void);
uint64_t processes_tend(void);

/* The one that has this pid now, or NULL. */
struct process *process_find(pid_t pid);

/* Whether one that the recording waits for is running. A fork that has yet to speak is not known. */
bool processes_remain(void);

/* Whether profiles list it. */
static inline bool process_is_listed(const struct process *process)
{
    return process->has_joined || process->is_root;
}

struct thread *thread_create(struct process *process, uint32_t tid);

/* Takes at most `size` bytes. The kernel's name gives way to a runtime's. */
void thread_set_name(struct thread *thread, const char *name, size_t size, bool is_own);

/* Reads its name and the scheduler's counts again, unless that was done since then or it has long been idle.
 */
void thread_refresh(struct thread *thread, uint64_t since_ns);

static inline void thread_take_counts(struct thread *thread, const struct task_counts *counts,
                                      uint64_t time_ns)
{
    thread->running_ns = counts->running_ns;
    thread->ready_ns = counts->ready_ns;
    thread->counted_ns = time_ns;
}

static inline bool thread_is_main(const struct thread *thread)
{
    return thread->tid == (uint32_t)thread->process->jit.pid;
}

/* Takes the cost that has no known thread. */
struct thread *process_rest(struct process *process);
