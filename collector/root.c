#include "collector/root.h"

#include "collector/processes/process.h"
#include "collector/steps.h"
#include "collector/system/poller.h"

static struct process *find_root(void)
{
    array_each(process, &processes)
        if ((*process)->is_root && !(*process)->is_ended)
            return *process;
    return NULL;
}

void root_expect_exit_wait(void)
{
    atomic_store(&recording.arena->exit_wait, EXIT_WAIT_EXPECTED);
}

bool root_waits(void)
{
    return atomic_load(&recording.arena->exit_wait) == EXIT_WAIT_BEGUN;
}

static void on_real_end(int pidfd)
{
    close(pidfd);
}

bool root_has_ended(void)
{
    if (root_waits()) {
        step_poll(); /* Its last program may have only just joined. */
        struct process *root = find_root();
        /* It holds the shared memory until it has really gone, and that should wake us. */
        int pidfd = root && root->pidfd >= 0 ? (int)syscall(SYS_pidfd_open, root->pid, 0) : -1;
        if (pidfd >= 0 && !poller_add(pidfd, on_real_end))
            close(pidfd);
        if (root)
            process_mark_dead(root);
        step_poll();
    }
    return !find_root();
}

void root_release(void)
{
    if (atomic_exchange(&recording.arena->exit_wait, EXIT_WAIT_NONE) == EXIT_WAIT_BEGUN)
        futex_wake(&recording.arena->exit_wait);
}
