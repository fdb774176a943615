#include "collector/events/stage.h"

__typeof__(observer) observer;

void *stage_make_state(const struct stage *stage, void **states, size_t bytes, size_t *row)
{
    for (*row = 0; stages[*row] != stage;)
        ++*row;
    return states[*row] || !bytes ? states[*row] : (states[*row] = xcalloc(1, bytes));
}

void process_set_modes(struct process *process, uint32_t modes)
{
    process->modes = modes;
    STAGES(on_modes, process);
}
