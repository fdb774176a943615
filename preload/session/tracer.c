#include "preload/session/tracer.h"

#include "preload/state.h"

#include <errno.h>
#include <sys/prctl.h>

/* The process that has named a tracer. A pid, so that it holds neither for a fork nor for a vfork's parent.
 * It may have done so before there was any recording. */
static pid_t chooser;

/* The same, where the next program of that process finds it. */
static _Atomic pid_t *shared_chooser(pid_t pid)
{
    return &session.arena->tracer_choosers[pid % ARENA_TRACER_CHOOSERS];
}

void tracer_name_collector(void)
{
    if (chooser != process.pid && process.shared->pid_namespace == session.settings.pid_namespace)
        prctl(PR_SET_PTRACER, (unsigned long)session.settings.collector_pid);
}

void tracer_join(bool is_fork)
{
    pid_t pid = process.pid;
    if (chooser == pid)
        *shared_chooser(pid) = pid;
    else if (is_fork) /* An earlier process may have had this pid. */
        atomic_compare_exchange_strong(shared_chooser(pid), &pid, 0);
    else if (*shared_chooser(pid) == pid)
        chooser = pid;
    if (session.settings.modes & MODES_WAITS)
        tracer_name_collector();
}

void tracer_note_choice(bool is_named)
{
    if (session.is_confined)
        return;
    int saved_errno = errno;
    pid_t pid = getpid();
    chooser = is_named ? pid : 0;
    if (session.arena)
        *shared_chooser(pid) = chooser;
    if (pid == process.pid && process.shared &&
        (session.settings.modes | process_known_modes()) & MODES_WAITS)
        tracer_name_collector();
    errno = saved_errno;
}
