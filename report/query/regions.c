#include "report/query/regions.h"

struct tally {
    int64_t sums[4]; /* From COLUMN_REGION_TIME on. */
    double tasks_ns;
    int64_t most_ns;
    uint32_t barrier;
};

static int greatest_saving_first(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return COMPARE(b->saving_ns, a->saving_ns) ?: COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->function, b->function);
}

/* By function. The barrier after the body has the frame of its entry, whose line is the directive's. */
static void find_barriers(const struct profile *profile, const int64_t *excess, struct tally *tallies)
{
    int64_t *by_frame = xcalloc(profile->frames.count, sizeof *by_frame);
    for (size_t node = 1; node < profile->nodes.nodes.count; node++) {
        const struct location *location = &profile->locations.items[profile->nodes.nodes.items[node].key];
        struct tally *tally = &tallies[profile->activities[node].region];
        uint32_t frame = profile->chains.items[location->first + location->count - 1];
        if (excess[node] && (by_frame[frame] += excess[node]) > tally->most_ns) {
            tally->most_ns = by_frame[frame];
            tally->barrier = frame;
        }
    }
    free(by_frame);
}

static struct region conclude(const struct profile *profile, uint32_t function, const struct tally *tally)
{
    struct region region = { function,
                             tally->sums[0],
                             tally->sums[1],
                             (int64_t)MAX((double)tally->sums[2] - tally->tasks_ns, 0),
                             tally->sums[3],
                             (tally->sums[1] + tally->sums[0] / 2) / tally->sums[0],
                             0 };
    /* Threads run tasks at a barrier, and only samples tell that from waiting. */
    if (tally->tasks_ns > 0)
        region.saving_ns = region.waiting_ns / MAX(region.threads, 1);
    const struct frame *frame = &profile->frames.items[tally->barrier];
    if (tally->tasks_ns <= 0 && tally->most_ns > region.saving_ns / 2 && frame->line &&
        frame->line != profile->functions.items[function].line)
        region.barrier = tally->barrier;
    return region;
}

/* Elapsed time for each unit of CPU time. */
static double find_stretch(const struct stacks *stacks)
{
    double cpu_ns = 1, ready_ns = 0;
    for (size_t id = 1; id < stacks->profile->processes.count; id++) {
        const struct process *process = &stacks->profile->processes.items[id];
        cpu_ns += stacks->selection.processes[id] ? (double)(process->user_ns + process->system_ns) : 0;
        ready_ns += stacks->selection.processes[id] ? (double)process->ready_ns : 0;
    }
    return 1 + ready_ns / cpu_ns;
}

region_list regions_measure(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    region_list regions = { 0 };
    if (!profile->activities)
        return regions;
    struct tally *tallies = xcalloc(profile->functions.count, sizeof *tallies);
    for (size_t i = 0; i < COUNT_OF(tallies->sums); i++) {
        int64_t *values = stacks_sum_recorded(stacks, COLUMN_REGION_TIME + i);
        for (size_t node = 1; node < profile->nodes.nodes.count; node++)
            tallies[profile->activities[node].region].sums[i] += values[node];
        if (COLUMN_REGION_TIME + i == COLUMN_REGION_EXCESS)
            find_barriers(profile, values, tallies);
        free(values);
    }
    double stretch = profile->modes & MODE_WALL ? 1 : find_stretch(stacks);
    int64_t *values = stacks_sum_recorded(stacks, profile->modes & MODE_WALL ? COLUMN_WALL : COLUMN_TIME),
            inside_ns = 0;
    for (size_t node = 1; node < profile->nodes.nodes.count; node++) {
        tallies[profile->activities[node].helps].tasks_ns += stretch * (double)values[node];
        inside_ns += profile->activities[node].region ? values[node] : 0;
    }
    free(values);
    for (uint32_t function = 1; function < profile->functions.count; function++)
        if (tallies[function].sums[0] && tallies[function].sums[1])
            array_push(&regions, conclude(profile, function, &tallies[function]));
    free(tallies);
    array_sort(&regions, greatest_saving_first);
    if (!regions.count && inside_ns > stacks->total / 20 && !query_narrows(stacks->query))
        profile_note(profile, "OpenMP's regions were not timed, as with a runtime that is linked in, has an "
                              "OMPT tool or is sampled from outside");
    return regions;
}
