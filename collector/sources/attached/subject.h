/* subject.h: a process that is sampled from outside, and its threads. */
#pragma once

#include "collector/events/stage.h"
#include "collector/outside/interpreter.h"
#include "collector/sources/attached/joining.h"
#include "collector/system/proc.h"
#include "collector/system/task.h"

struct subject {
    struct shared_process *shared; /* What it would say of itself. */
    struct clocks *clocks;         /* Those that its new threads and children inherit, or NULL. */
    uint8_t unsure_scans; /* In so many more, a new thread may have started before its maker had clocks. */
    bool is_stopped;      /* For each sample, by ptrace. */
    bool has_samples;     /* Since its maps were read. */
    uint64_t program, checked_ns; /* Its hash, and when that was last compared. */
    uint64_t mapped_ns;
    int64_t kernel_ns; /* What has been charged to [kernel]. */
    uint64_t settled_cpu_ns;
    int64_t stopped_ns, in_calls_ns; /* What stops have charged, and the part at the ends of system calls. */
    bool was_running, has_skid, is_go;

    /* While it is not known whether its program will join. */
    uint64_t unknown_since_ns, due_ns;
    struct loading loading;
};

struct sampled {
    struct thread *thread;
    size_t index; /* In the list. */
    struct task task;
    int64_t charged_ns; /* Its CPU clock has been charged up to here. */
    int64_t excess_ns;  /* Perf's clock also counts what a hypervisor takes. Later samples give that back. */
    uint32_t origin;    /* The one thread whose clocks count for it, or 0 until that is known. */
    uint64_t listed_ns; /* When /proc last had it. */
    struct interpreted_thread interpreted;

    /* Of stops.c. */
    uint64_t looked_ns, spared_until_ns;
    uint64_t blocked_sp, stack_bytes;
};

extern const struct stage attached_source;
STAGE_STATE(attached_source, process, struct subject, subject_of)
STAGE_STATE(attached_source, thread, struct sampled, sampled_of)

/* All that are thought to be alive. */
extern struct sampled_list {
    struct sampled **items;
    size_t count, capacity;
} sampled_threads;

static inline bool subject_is_live(const struct process *process)
{
    return process && process->is_attached && !process->is_ended && process->shared->ending == ENDING_RUNNING;
}

/* Takes the program that the pid runs now, with no threads. `is_whole`: it is sampled from its fork on. NULL
 * if it cannot be read. */
struct process *subject_create(pid_t pid, bool was_running, bool is_whole);

/* Returns false, and ends its threads, if it has gone on to another program. */
bool subject_check_program(struct process *process);

struct sampled *subject_add_thread(struct process *process, pid_t tid, bool is_whole);
struct sampled *subject_find_thread(pid_t tid);
void subject_end_thread(struct sampled *sampled);
void subject_end_threads(struct process *process);

void subject_charge(struct sampled *sampled, uint32_t stack, int64_t ns, uint64_t time_ns);

/* Charges the time that perf's clocks pass over. */
void subject_settle(struct process *process);
