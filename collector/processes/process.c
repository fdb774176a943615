#include "collector/processes/process.h"

#include "collector/system/poller.h"
#include "collector/system/proc.h"
#include "collector/system/task.h"

#include "common/protocol/filter.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>

struct processes processes;

/* For the ends of processes that have no pidfd. A look at one takes about 10 microseconds. */
enum { LOOK_GAP_NS = 10 * MILLISECOND, LOOK_GAP_PER_PROCESS_NS = MILLISECOND };

static uint64_t serials, next_look_ns = UINT64_MAX;
static pid_t leaving_pid;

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

static int open_pidfd(pid_t pid)
{
    errno = ENOSYS;
    return filter_spares(SYS_pidfd_open) ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}

void process_watch(struct process *process)
{
    int fd = process->pidfd = process->pid ? open_pidfd(process->pid) : -1;
    if (!process->pid || (fd < 0 ? errno == ESRCH || proc_has_ended(process->pid)
                                 : poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1)) {
        process_mark_dead(process);
    } else if (fd >= 0 && !poller_add(fd, on_death)) {
        close(fd);
        process->pidfd = -1;
    }
    if (process->pidfd < 0)
        next_look_ns = MIN(next_look_ns, recording_now() + LOOK_GAP_NS);
}

static void on_real_end(int pidfd)
{
    close(pidfd);
}

void process_end_early(struct process *process)
{
    int fd = process->pidfd >= 0 ? open_pidfd(process->pid) : -1;
    if (fd < 0 || !poller_add(fd, on_real_end)) {
        if (fd >= 0)
            close(fd);
        leaving_pid = process->pid;
        next_look_ns = 0;
    }
    process_mark_dead(process);
}

void processes_look_for_ends(void)
{
    if (next_look_ns == UINT64_MAX)
        return;
    bool has_left = leaving_pid && proc_has_ended(leaving_pid);
    leaving_pid = has_left ? 0 : leaving_pid;
    int64_t running = 0;
    /* Parents first, so that one is never found dead without the children that it has waited for. */
    array_each(item, &processes) {
        struct process *process = *item;
        if (process->pidfd >= 0 || process->is_dead || process->is_ended)
            continue;
        if (proc_has_ended(process->pid))
            process_mark_dead(process);
        else
            running++;
    }
    if (has_left || processes.some_have_died)
        arena_wake_collector(recording.arena);
    int64_t gap_ns = MAX(leaving_pid ? MILLISECOND : LOOK_GAP_NS, running * LOOK_GAP_PER_PROCESS_NS);
    next_look_ns = running || leaving_pid ? recording_now() + gap_ns : UINT64_MAX;
}

uint64_t processes_tend(void)
{
    if (next_look_ns != UINT64_MAX && recording_now() >= next_look_ns)
        processes_look_for_ends();
    return next_look_ns;
}

void thread_set_name(struct thread *thread, const char *name, size_t size, bool is_own)
{
    char whole[sizeof thread->name] = "";
    memcpy(whole, name, strnlen(name, MIN(size, sizeof whole - 1)));
    if (thread->has_own_name && !is_own)
        return;
    thread->has_own_name = is_own;
    thread->changed |= strcmp(whole, thread->name) != 0;
    memcpy(thread->name, whole, sizeof whole);
}

void thread_refresh(struct thread *thread, uint64_t since_ns)
{
    struct process *process = thread->process;
    uint64_t now_ns = recording_now();
    /* Another thread may name an idle one, most likely soon after its start. */
    int64_t idle_ns = thread->idle_since_ns ? (int64_t)(thread->named_ns - thread->idle_since_ns) : 0;
    if (thread->named_ns > since_ns || (int64_t)(now_ns - thread->named_ns) < 3 * idle_ns || !thread->tid ||
        thread->has_left || process->is_foreign || !proc_is_ours())
        return;
    thread->named_ns = now_ns;

    struct task task = { process->pid, (pid_t)thread->tid, -1, -1 };
    struct task_counts counts;
    if (task_read_counts(&task, &counts))
        thread_take_counts(thread, &counts, now_ns);
    task_close(&task);

    char name[KERNEL_NAME_LENGTH + 2];
    if (!thread->end_ns && process->shared && process->shared->ending != ENDING_EXEC &&
        proc_read(name, sizeof name, "%d/task/%u/comm", process->pid, thread->tid) && *name)
        thread_set_name(thread, name, strlen(name) - 1, false);
}
