#include "collector/prune.h"

#include "collector/cells.h"
#include "collector/heap/mappings.h"
#include "collector/monitors/monitors.h"
#include "collector/output/sink.h"
#include "collector/waiting/life.h"
#include "collector/waiting/locks.h"

/* Whatever stores the id of a cell or of a stack must be reached from here. */
static void keep_what_is_used(struct process *process)
{
    array_each(slot, &process->slots) {
        stack_keep((*slot)->hooks.nodes[(*slot)->hooks.depth]);
        stack_keep((*slot)->samples.nodes[(*slot)->samples.depth]);
        if ((*slot)->thread)
            cell_keep((*slot)->thread->last_freed.cell);
    }
    array_each(thread, &process->threads) {
        (*thread)->polling = (struct polling){ 0 };
        if ((*thread)->life)
            life_keep((*thread)->life);
    }
    mappings_keep(&process->heap);
    locks_keep(process);
}

void prune(void)
{
    if (sinks.count > 1 || monitors_are_fed)
        return;
    array_each(process, &processes) {
        keep_what_is_used(*process);
        array_each(thread, &(*process)->threads)
            cells_prune(*thread);
    }
    stacks_prune();
}
