#include "collector/prune.h"

#include "collector/events/stage.h"
#include "collector/output/output.h"
#include "collector/outside/target.h"
#include "collector/store/cells.h"

static void free_states(void **states)
{
    for (size_t row = 0; row < MAX_STAGES; row++)
        free(states[row]);
}

static void free_thread(struct thread *thread)
{
    STAGES(free_thread, thread);
    cells_release(thread);
    free_states(thread->states);
    free(thread);
}

void prune_threads(struct process *process)
{
    /* Only when their number has doubled, so that the work stays linear. */
    if (process->threads.count < 2 * process->threads_after_sweep + 64)
        return;
    STAGES(keep, process);
    size_t kept = 0;
    array_each(thread, &process->threads)
        if (cells_prune(*thread, false) || !(*thread)->has_left)
            process->threads.items[kept++] = *thread;
        else
            free_thread(*thread);
    process->threads.count = process->threads_after_sweep = kept;
}

void prune_process(struct process *process)
{
    outputs_put_pending();
    array_each(thread, &process->threads)
        free_thread(*thread);
    STAGES(free_process, process);
    target_close(process);
    records_forget(process);
    free_states(process->states);
    array_free(&process->threads);
    array_free(&process->dirty_threads);
    free((void *)process->arguments.data);
    free(process);
}

void prune_stacks(void)
{
    if (outputs.count > 1 || observer)
        return;
    array_each(process, &processes) {
        STAGES(keep, *process);
        array_each(thread, &(*process)->threads)
            cells_prune(*thread, true);
    }
    stacks_prune();
}
