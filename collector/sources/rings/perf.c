#include "collector/sources/rings/perf.h"

#include "collector/store/records.h"
#include "collector/system/kernel.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

static _Atomic enum { PENDING, ALLOWED, REFUSED } permission;
static char refusal[128]; /* Why, once it is REFUSED. Empty if the tick is fast enough. */

/* Only the first reason is given. */
static void explain(const char *reason)
{
    static bool is_explained;
    if (!is_explained && *reason)
        note_add(NULL, NOTE_TICK_ONLY, FILES_ALL, reason);
    is_explained = true;
}

static void refuse(const char *reason)
{
    snprintf(refusal, sizeof refusal, "%s", reason);
    permission = REFUSED;
}

static int open_clock(pid_t tid)
{
    /* With the kernel's time included, a signal could interrupt a sleep. */
    struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
                                          .size = sizeof attributes,
                                          .config = PERF_COUNT_SW_TASK_CLOCK,
                                          .sample_period = recording.shared.perf_period_ns,
                                          .disabled = 1,
                                          .exclude_kernel = 1,
                                          .exclude_hv = 1 };
    perf_set_remove_on_exec(&attributes);
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The first event on a machine takes milliseconds to open. One that stays open keeps the others quick. */
static void *warm_up(void *unused)
{
    usleep(2000); /* A program that is over by now has no use for it. */
    if (open_clock(getpid()) >= 0)
        permission = ALLOWED;
    else if (errno == EINVAL) /* Its signal would kill the next program. */
        refuse("before Linux 5.13 a perf clock would outlive an exec");
    else
        refuse(kernel_explain_perf(errno));
    arena_wake_collector(recording.arena);
    return unused;
}

void perf_start(uint32_t modes)
{
    static bool is_started;
    if (is_started || !(modes & MODES_SAMPLED))
        return;
    is_started = true;
    pthread_t thread;
    if (SECOND / (int64_t)recording.settings.rate_hz >= recording.tick_ns)
        refuse("");
    else if (!recording.shared.perf_period_ns)
        refuse(recording.settings.clock == CLOCK_CHOICE_PROCESS ? "--clock process uses no perf clock"
                                                                : "--clock thread uses no perf clock");
    else if (!filter_spares(SYS_perf_event_open))
        refuse(PERF_IS_FILTERED);
    else if (pthread_create(&thread, NULL, warm_up, NULL) == 0)
        pthread_detach(thread);
    else
        refuse("the collector could start no thread to open a perf clock");
}

static bool change(struct slot *slot, uint32_t tid, enum perf_state from, enum perf_state to)
{
    uint32_t expected = perf_word(tid, from);
    return atomic_compare_exchange_strong(&slot->shared->perf, &expected, perf_word(tid, to));
}

void perf_close(struct slot *slot)
{
    if (slot->perf_fd < 0)
        return;
    close(slot->perf_fd);
    slot->perf_fd = -1;
    slot->perf_enabled = false;
}

static void explain_for_thread(const struct process *process, int failure)
{
    if (process->is_foreign)
        explain("a process in another pid namespace gets no perf clock");
    else if (failure == EACCES || failure == EPERM)
        explain("perf_event_open was refused for a process that changed its user or is not dumpable");
    else if (failure == EMFILE || failure == ENFILE)
        explain("the collector had no descriptor left for a perf clock");
}

static void offer(struct slot *slot, uint32_t tid)
{
    /* The id comes from a ring, so check that it is that process's before anything may signal it. */
    struct process *process = slot->process;
    bool possible = permission == ALLOWED && !process->is_foreign && tgkill(process->pid, (pid_t)tid, 0) == 0;
    int fd = slot->perf_fd = possible ? open_clock((pid_t)tid) : -1;
    if (permission == ALLOWED && fd < 0)
        explain_for_thread(process, errno);
    slot->perf_tid = tid;
    slot->perf_ticks = atomic_load(&slot->shared->ticks);
    atomic_store(&slot->shared->perf_fd, fd);
    if (fd < 0 || fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, (pid_t)tid }) != 0 ||
        fcntl(fd, F_SETSIG, SIGPROF) != 0 || fcntl(fd, F_SETFL, O_ASYNC) != 0) {
        perf_close(slot);
        change(slot, tid, PERF_WANTED, PERF_BARRED);
    } else if (!change(slot, tid, PERF_WANTED, PERF_OFFERED)) {
        perf_close(slot);
    }
}

static void withdraw(struct slot *slot, enum perf_state next)
{
    uint32_t tid = slot->perf_tid;
    perf_close(slot);
    if (!change(slot, tid, PERF_ON, next) && !change(slot, tid, PERF_OFFERED, next) &&
        change(slot, tid, PERF_STOPPING, PERF_BARRED))
        futex_wake(&slot->shared->perf);
    slot->perf_ticks = atomic_load(&slot->shared->ticks);
}

void perf_tend(struct slot *slot)
{
    const struct thread *thread = slot->thread;
    if (!thread)
        return;
    if (permission == REFUSED)
        explain(refusal);
    uint32_t word = atomic_load(&slot->shared->perf);
    bool sampling = slot->process->modes & MODES_SAMPLED;
    bool has_ticked = atomic_load(&slot->shared->ticks) != slot->perf_ticks;

    if (slot->perf_fd < 0) {
        if (word == perf_word(thread->tid, PERF_WANTED) && has_ticked && sampling && !thread->end_ns &&
            permission != PENDING)
            offer(slot, thread->tid);
    } else if (word != perf_word(slot->perf_tid, slot->perf_enabled ? PERF_ON : PERF_OFFERED) ||
               thread->end_ns || !sampling) {
        withdraw(slot, PERF_WANTED);
    } else if (!slot->perf_enabled && has_ticked && change(slot, slot->perf_tid, PERF_OFFERED, PERF_ON)) {
        /* A tick after the opening proves that the thread had not yet exec'd a program that the signal would
         * kill. From then on, an exec removes the event. */
        slot->perf_enabled = true;
        if (ioctl(slot->perf_fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
            withdraw(slot, PERF_BARRED);
    }
}
