#include "collector/processes/process.h"

#include "collector/system/poller.h"
#include "collector/system/proc.h"
#include "collector/system/task.h"

#include "common/protocol/filter.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>

struct processes processes;

static uint64_t serials;

struct process *process_create(pid_t pid)
{
    struct process *process = xcalloc(1, sizeof *process);
    process->serial = ++serials;
    process->pid = pid;
    process->pidfd = -1;
    process->start_ns = recording_now();
    process->changed = true;
    array_push(&processes, process);
    return process;
}

struct process *process_find(pid_t pid)
{
    for (size_t i = processes.count; pid && i--;)
        if (processes.items[i]->pid == pid && !processes.items[i]->is_ended)
            return processes.items[i];
    return NULL;
}

bool processes_remain(void)
{
    array_each(process, &processes)
        if ((*process)->is_awaited && !(*process)->is_ended)
            return true;
    return false;
}

struct thread *thread_create(struct process *process, uint32_t tid)
{
    struct thread *thread = xmalloc(sizeof *thread);
    *thread =
        (struct thread){ .process = process, .serial = ++serials, .tid = tid, .start_ns = process->start_ns };
    array_push(&process->threads, thread);
    process->threads_started += tid != 0;
    return thread;
}

struct thread *process_rest(struct process *process)
{
    if (!process->rest && process->threads.count == 1 && !process->threads_after_sweep &&
        !process->had_children)
        return process->threads.items[0];
    if (!process->rest) {
        process->rest = thread_create(process, 0);
        strcpy(process->rest->name, "[other]");
    }
    return process->rest;
}

static void on_death(int pidfd)
{
    array_each(process, &processes)
        if ((*process)->pidfd == pidfd)
            process_mark_dead(*process);
}

void process_mark_dead(struct process *process)
{
    process->is_dead = processes.some_have_died = true;
}

void process_watch(struct process *process)
{
    bool may_open = process->pid && filter_spares(SYS_pidfd_open);
    int fd = process->pidfd = may_open ? (int)syscall(SYS_pidfd_open, process->pid, 0) : -1;
    if (!process->pid || (may_open && fd < 0 && errno == ESRCH) ||
        poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1) {
        process_mark_dead(process);
    } else if (fd >= 0 && !poller_add(fd, on_death)) {
        close(fd);
        process->pidfd = -1;
    }
}

bool process_check(struct process *process, struct proc_status *status)
{
    bool found = proc_status(process->pid, status);
    if (process->pidfd < 0 &&
        (found ? status->state == 'Z' && status->threads <= 1 : kill(process->pid, 0) != 0 && errno == ESRCH))
        process_mark_dead(process);
    return found;
}

void thread_refresh(struct thread *thread)
{
    struct process *process = thread->process;
    uint64_t now_ns = recording_now();
    /* Another thread may name an idle one, most likely soon after its start. */
    int64_t idle_ns = thread->idle_since_ns ? (int64_t)(thread->named_ns - thread->idle_since_ns) : 0;
    if ((int64_t)(now_ns - thread->named_ns) < 3 * idle_ns || !thread->tid || thread->has_left ||
        process->is_foreign || !proc_is_ours())
        return;
    thread->named_ns = now_ns;

    struct task task = { process->pid, (pid_t)thread->tid, -1, -1 };
    struct task_counts counts;
    if (task_read_counts(&task, &counts)) {
        process->ready_ns = (process->ready_ns ?: 1) + MAX(counts.ready_ns - thread->ready_ns, 0);
        thread->ready_ns = counts.ready_ns;
    }
    task_close(&task);

    char name[sizeof thread->name + 1];
    if (thread->end_ns || !process->shared || process->shared->ending == ENDING_EXEC ||
        !proc_read(name, sizeof name, "%d/task/%u/comm", process->pid, thread->tid))
        return;
    name[strlen(name) ? strlen(name) - 1 : 0] = '\0';
    thread->changed |= strcmp(name, thread->name) != 0;
    memcpy(thread->name, name, sizeof thread->name);
}
