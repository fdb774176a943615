#include "report/exports/html/steps.h"

enum {
    LEAST_STEP_NS = 5000000, /* More than a tick. */
    MOST_GROUPS = 20000,     /* Of one thread's costs in one step. */
    MOST_SAMPLES = 200000,   /* With more, slices have much to add up, and steps are no finer than they. */
};

struct steps steps_choose(const struct stacks *stacks, size_t most)
{
    const struct profile *profile = stacks->profile;
    const struct selection *selection = &stacks->selection;
    size_t threads = 0;
    uint32_t last = 0;
    array_each(run, &profile->runs)
        if (run->moment_count && run->thread != last && selection->threads[last = run->thread])
            threads++;
    size_t count = MIN(MAX(MOST_GROUPS / MAX(threads, 1), FEWEST_STEPS), most);
    if (profile->moments.count > MOST_SAMPLES)
        count = MIN(count, profile->slices.count);
    uint64_t end_ns = MAX(selection->end_ns, selection->begin_ns + 1);
    uint64_t step_ns = ((end_ns - selection->begin_ns - 1) / count / LEAST_STEP_NS + 1) * LEAST_STEP_NS;
    uint64_t first = selection->begin_ns / step_ns;
    return (struct steps){ step_ns, first, (end_ns - 1) / step_ns + 1 - first };
}
