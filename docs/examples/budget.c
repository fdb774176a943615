/* budget.c: the first stack that takes a process's heap past a budget, which is 100 MiB unless it is given.
 *
 *     BUDGET_MIB=64 ringprof collect budget.c ./app */
#include <inttypes.h>
#include <ringprof_monitor.h>
#include <stdlib.h>

enum { MAX_PID = 1 << 22 };

struct budget {
    uint64_t limit, most;
    struct ringprof_event culprit;
    struct ringprof_stack stack;
    uint64_t live[MAX_PID]; /* Only the pages that are used take memory. */
};

void *monitor_initialize(void)
{
    static struct budget budget;
    const char *mib = getenv("BUDGET_MIB");
    budget.limit = (mib ? strtoull(mib, NULL, 10) : 100) << 20;
    return &budget;
}

enum ringprof_next monitor_filter(const struct ringprof_event *event, void *accumulator)
{
    struct budget *budget = accumulator;
    uint64_t *live = &budget->live[event->process % MAX_PID];
    if (event->kind == RINGPROF_EVENT_ALLOC || event->kind == RINGPROF_EVENT_RESTORE)
        *live += event->weight;
    else if (event->kind == RINGPROF_EVENT_FREE)
        *live -= event->weight;
    else if (event->kind == RINGPROF_EVENT_PROCESS_END)
        *live = 0;
    budget->most = *live > budget->most ? *live : budget->most;
    if (budget->most <= budget->limit)
        return RINGPROF_CONTINUE;
    budget->culprit = *event;
    budget->stack = ringprof_stack_names(event, event->stack);
    return RINGPROF_STOP;
}

void monitor_post_process(void *accumulator, FILE *result)
{
    const struct budget *budget = accumulator;
    if (budget->most <= budget->limit) {
        fprintf(result, "within the budget: at most %" PRIu64 " of %" PRIu64 " bytes\n", budget->most,
                budget->limit);
        return;
    }
    fprintf(result,
            "over the budget of %" PRIu64 " bytes: at %.3f s, process %" PRIu32 " asked for %" PRIu64
            " more\n",
            budget->limit, (double)budget->culprit.time / 1e9, budget->culprit.process, budget->culprit.size);
    for (size_t i = 0; i < budget->stack.depth; i++) {
        const struct ringprof_frame *frame = &budget->stack.frames[i];
        if (frame->line)
            fprintf(result, "  %s at %s:%" PRIu32 "\n", frame->function, frame->file, frame->line);
        else
            fprintf(result, "  %s in %s\n", frame->function, frame->module);
    }
}
