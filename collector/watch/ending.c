#include "collector/watch/ending.h"

#include "collector/cells.h"
#include "collector/output/notes.h"
#include "collector/timers/timers.h"
#include "collector/watch/account.h"
#include "collector/watch/slots.h"
#include "collector/watch/title.h"

#include <sys/param.h>
#include <sys/wait.h>

static void raise_to(uint64_t *value, uint64_t least)
{
    *value = *value > least ? *value : least;
}

struct shared_usage ending_read_usage(const struct shared_usage *shared)
{
    return (struct shared_usage){ account_clamp(shared->cpu_ns), account_clamp(shared->system_ns),
                                  account_clamp(shared->children_ns),
                                  account_clamp(shared->peak_resident_bytes) };
}

static uint64_t less_ours(const struct process *process, uint64_t resident_bytes)
{
    uint64_t ours = slots_resident_bytes(process);
    return resident_bytes > ours ? resident_bytes - ours : 0;
}

static void take_usage(struct process *process, struct shared_usage usage)
{
    raise_to(&process->usage.cpu_ns, usage.cpu_ns);
    raise_to(&process->usage.system_ns, usage.system_ns);
    raise_to(&process->usage.children_ns, usage.children_ns);
    /* The kernel's peak outlives an exec, so it is this program's only if it has grown. */
    if (usage.peak_resident_bytes > process->base.peak_resident_bytes)
        raise_to(&process->peak_resident_bytes, less_ours(process, usage.peak_resident_bytes));
}

static bool has_announced_exec(const struct process *process)
{
    return process->shared && atomic_load(&process->shared->ending) == ENDING_EXEC;
}

void ending_take_status(struct process *process, const struct proc_status *status)
{
    if (has_announced_exec(process)) {
        process->successor_usage = status->usage;
        return;
    }
    take_usage(process, status->usage);
    process->resident_bytes = less_ours(process, status->resident_bytes) ?: process->resident_bytes;
    raise_to(&process->peak_resident_bytes, process->resident_bytes);
}

static uint64_t news(const _Atomic uint64_t *count, _Atomic uint64_t *reported)
{
    uint64_t now = account_clamp(atomic_load(count)), before = *reported;
    if (now <= before)
        return 0;
    *reported = now;
    return now - before;
}

void ending_report_losses(struct process *process)
{
    const struct shared_losses *lost = &process->shared->lost;
    struct shared_losses *reported = &process->reported;
    uint64_t samples = news(&lost->samples, &reported->samples),
             events = news(&lost->events, &reported->events);
    uint64_t time_ns = news(&lost->time_ns, &reported->time_ns), calls = news(&lost->calls, &reported->calls);
    uint64_t bytes = news(&lost->bytes, &reported->bytes);
    if (!process->is_confined && (process->is_confined = process->shared->is_confined))
        note_text(process,
                  "%s was not profiled after it installed a seccomp filter that forbids the profiler's calls",
                  process->name);
    note_count(process, NOTE_LOST_SAMPLES, samples);
    note_count(process, NOTE_LOST_EVENTS, events);
    timers_report_losses(process);
    if (!time_ns && !calls && !bytes)
        return;
    struct thread *thread = process_rest(process);
    process->account.settled_ns += (int64_t)time_ns;
    cell_charge_marker(thread, MARKER_LOST, COLUMN_TIME, time_ns);
    cell_charge_marker(thread, MARKER_LOST, COLUMN_CALLS, calls);
    cell_charge_marker(thread, MARKER_LOST, COLUMN_BYTES, bytes);
}

static void take_own_word(struct process *process)
{
    const struct shared_process *shared = process->shared;
    uint32_t ending = atomic_load(&shared->ending);
    if (ending == ENDING_RUNNING || ending > ENDING_EXEC)
        return;
    take_usage(process, ending_read_usage(&shared->at_end));
    title_conclude(process);
    if (!process->is_foreign)
        process->parent_pid = (pid_t)shared->parent_pid;
    if (process->ending == ENDING_RUNNING) {
        process->ending = ending;
        process->status = (int)(shared->status & 0xff);
    }
}

static void take_kernels_word(struct process *process)
{
    /* Read in this order, the status is a zombie's if it is not yet in the pidfd, and so not a later
     * process's. */
    struct proc_status status;
    int wait_status;
    bool is_zombie = process->pidfd >= 0 || process->is_root ? proc_status(process->pid, &status) : false;
    bool known = proc_exit_status(process->pidfd, &wait_status);
    if (!known && is_zombie && status.state == 'Z') {
        ending_take_status(process, &status);
        wait_status = status.wait_status;
        known = true;
    } else if (process->shared && process->ending == ENDING_RUNNING) {
        /* The usage is from our latest look, and the parent would be charged for the rest a second time. */
        raise_to(&process->usage.cpu_ns, account_clamp(process->account.settled_ns));
    }
    /* /proc rounds this down. */
    if (process->shared && process->ending == ENDING_RUNNING)
        raise_to(&process->usage.children_ns, account_clamp(process->account.settled_children_ns));
    if (known && WIFSIGNALED(wait_status)) {
        process->ending = ENDING_SIGNAL;
        process->status = WTERMSIG(wait_status);
    } else if (known) {
        process->ending = process->ending == ENDING_EXIT ? ENDING_EXIT : ENDING_QUICK;
        process->status = WEXITSTATUS(wait_status);
    } else if (process->ending == ENDING_RUNNING) {
        process->ending = ENDING_SIGNAL;
    }
}

/* The pid ran a program that never joined: from its start, or after an exec. */
static void conclude_unprofiled(struct process *process)
{
    struct process *parent = process_find(process->parent_pid);
    if (parent && parent != process)
        parent->account.has_unprofiled_child = true;
    note_count(NULL, NOTE_UNSEEN_TIME,
               1); /* It may be too brief to time, but a gate must know that it ran. */
    if (!process->is_root)
        return;
    struct shared_usage all = process->shared ? process->successor_usage : process->usage;
    int64_t seen_ns = process->shared ? (int64_t)process->usage.cpu_ns : 0;
    int64_t unseen_ns =
        (int64_t)(all.cpu_ns + all.children_ns) - seen_ns - process->account.settled_children_ns;
    if (!process->shared)
        note_text(process, "%s could not be profiled", process->name);
    if (unseen_ns >= MILLISECOND) {
        process->account.has_unprofiled_child = true;
        process->usage.children_ns = process->account.settled_children_ns + unseen_ns;
    }
    if (!process->shared)
        process->account.settled_ns = (int64_t)process->usage.cpu_ns;
}

void ending_conclude(struct process *process)
{
    if (process->shared) {
        take_own_word(process);
        heap_end(&process->heap);
        ending_report_losses(process);
    }
    if (process->is_dead)
        take_kernels_word(process);
    if (process->is_dead && (!process->shared || has_announced_exec(process)))
        conclude_unprofiled(process);
    if (!process->is_root && has_announced_exec(process)) {
        process->ending = ENDING_EXEC;
        process->status = 0;
    }
    process->is_ended = process->changed = true;
    process->end_ns = recording_now();
    if (has_announced_exec(process) && process->ending == ENDING_EXEC)
        process->end_ns =
            MIN(MAX(recording_time(process->shared->end_ns), process->start_ns), process->end_ns);
    process->is_hidden = !process->shared && !process->is_root;
    if (!process->is_hidden)
        account_settle_process(process);
}
