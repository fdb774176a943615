#include "collector/root.h"

#include "collector/processes/process.h"
#include "collector/steps.h"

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

bool root_has_ended(void)
{
    if (root_waits()) {
        step_poll(); /* Its last program may have only just joined. */
        struct process *root = find_root();
        processes_look_for_ends();
        if (root)
            process_end_early(root);
        step_poll();
    }
    return !find_root();
}

void root_release(void)
{
    if (atomic_exchange(&recording.arena->exit_wait, EXIT_WAIT_NONE) == EXIT_WAIT_BEGUN)
        futex_wake(&recording.arena->exit_wait);
}
