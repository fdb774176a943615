#include "collector/sources/rings/ending.h"

#include "collector/sources/rings/slots.h"
#include "collector/sources/rings/title.h"
#include "collector/store/records.h"

#include <sys/param.h>
#include <sys/wait.h>

static void raise_to(uint64_t *value, uint64_t least)
{
    *value = *value > least ? *value : least;
}

struct shared_usage ending_read_usage(const struct shared_usage *shared)
{
    return (struct shared_usage){ recording_clamp(shared->cpu_ns), recording_clamp(shared->system_ns),
                                  recording_clamp(shared->children_ns),
                                  recording_clamp(shared->peak_resident_bytes),
                                  recording_clamp(shared->faults) };
}

static uint64_t less_ours(uint64_t resident_bytes, uint64_t ours)
{
    return resident_bytes > ours ? resident_bytes - ours : 0;
}

static void take_usage(struct process *process, struct shared_usage usage)
{
    raise_to(&process->usage.cpu_ns, usage.cpu_ns);
    raise_to(&process->usage.system_ns, usage.system_ns);
    raise_to(&process->usage.children_ns, usage.children_ns);
    raise_to(&process->usage.faults, usage.faults);
    uint64_t *most_ours = &member_of(process)->most_slot_bytes;
    raise_to(most_ours, slots_resident_bytes(process));
    /* The kernel's peak outlives an exec, so it is this program's only if it has grown. */
    if (usage.peak_resident_bytes > process->base.peak_resident_bytes)
        raise_to(&process->peak_resident_bytes, less_ours(usage.peak_resident_bytes, *most_ours));
}

static bool has_announced_exec(const struct process *process)
{
    return process->shared && atomic_load(&process->shared->ending) == ENDING_EXEC;
}

void ending_take_status(struct process *process, const struct proc_status *status)
{
    if (has_announced_exec(process)) {
        member_of(process)->successor_usage = status->usage;
        return;
    }
    take_usage(process, status->usage);
    process->resident_bytes =
        less_ours(status->resident_bytes, slots_resident_bytes(process)) ?: process->resident_bytes;
    raise_to(&process->peak_resident_bytes, process->resident_bytes);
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
    bool is_zombie = proc_status(process->pid, &status);
    bool known = proc_exit_status(process->pidfd, &wait_status);
    if (!known && is_zombie && status.state == 'Z') {
        ending_take_status(process, &status);
        wait_status = status.wait_status;
        known = true;
    }
    if (known && WIFSIGNALED(wait_status)) {
        process->ending = ENDING_SIGNAL;
        process->status = WTERMSIG(wait_status);
    } else if (known) {
        process->ending = process->ending == ENDING_EXIT ? ENDING_EXIT : ENDING_QUICK;
        process->status = WEXITSTATUS(wait_status);
    } else if (process->ending == ENDING_RUNNING) {
        process->ending = process->is_attached ? ENDING_QUICK : ENDING_SIGNAL;
        process->status = process->is_attached ? STATUS_UNKNOWN : 0;
    }
}

void ending_conclude(struct process *process)
{
    if (process->shared)
        take_own_word(process);
    struct process_end end = {
        .is_unannounced = process->is_dead && process->shared && process->ending == ENDING_RUNNING,
        .is_unprofiled = process->is_dead && (!process->shared || has_announced_exec(process)),
    };
    if (process->is_dead)
        take_kernels_word(process);
    if (end.is_unprofiled) {
        struct shared_usage all = process->shared ? member_of(process)->successor_usage : process->usage;
        end.unprofiled_ns =
            (int64_t)(all.cpu_ns + all.children_ns - (process->shared ? process->usage.cpu_ns : 0));
        note_count(NULL, NOTE_UNSEEN_TIME,
                   1); /* It may be too brief to time, but `diff` must know that it ran. */
    }
    if (process->is_root && !process->shared)
        note_text(process, "%s could not be profiled", process->name);
    if (!process->is_root && has_announced_exec(process)) {
        process->ending = ENDING_EXEC;
        process->status = 0;
    }
    process->is_ended = process->changed = true;
    process->end_ns = recording_now();
    /* Without a pidfd, an exit is noticed late. */
    bool has_exited = process->shared && process->shared->ending != ENDING_RUNNING && process->pidfd < 0;
    if (has_announced_exec(process) ? process->ending == ENDING_EXEC : has_exited)
        process->end_ns =
            MIN(MAX(recording_time(process->shared->end_ns), process->start_ns), process->end_ns);
    STAGES(on_process_end, process, &end);
}
