#include "report/query/losses.h"

#include "report/query/leaks.h"

enum {
    LEAST_SHARE = 100,         /* Missing time matters from one part in this many. */
    SHORTEST_RUN_NS = 1000000, /* The collector does not time a program that is briefer than this. */
    SURELY_SAMPLED_NS = 50000000,
};

static void add(uint64_t *sum, uint64_t more)
{
    *sum = MIN(*sum + more, INT64_MAX / 2);
}

struct losses losses_sum(const struct profile *profile, const struct selection *selection, uint32_t modes)
{
    struct losses sum = { 0 };
    for (size_t id = 0; id < profile->processes.count; id++) {
        const struct losses *losses = &profile->processes.items[id].losses;
        if (id && !selection->asked_processes[id])
            continue;
        add(&sum.samples, losses->samples);
        add(&sum.events, losses->events);
        add(&sum.unseen_ns, losses->unseen_ns);
        if (!sum.why_blind && losses->blind_modes & modes)
            sum.why_blind = losses->why_blind;
    }
    return sum;
}

static double cpu_ns(const struct stacks *stacks)
{
    double sum = 0;
    for (size_t id = 1; id < stacks->profile->processes.count; id++) {
        const struct process *process = &stacks->profile->processes.items[id];
        if (stacks->selection.processes[id] || !stacks->query->processes.count)
            sum += (double)process->user_ns + (double)process->system_ns;
    }
    return sum;
}

static bool lost_samples_matter(const struct stacks *stacks, uint64_t lost)
{
    if (stacks->metric->column == COLUMN_FAULTS) /* What was lost is in the total. */
        return false;
    if (stacks->metric->charge == CHARGE_WAIT)
        return lost; /* Any of them may have been the longest wait. */
    return (double)lost * LEAST_SHARE > cpu_ns(stacks) / 1e9 * stacks->profile->recordings.items[1].rate_hz;
}

static bool check_losses(const struct stacks *stacks, struct error *err)
{
    const struct metric *metric = stacks->metric;
    bool is_memory = metric->charge == CHARGE_ALLOCATION;
    /* A program's own malloc hides only the heap, and whatever hides all shows in the other modes too. */
    uint32_t modes = is_memory && stacks->query->space != SPACE_HEAP ? MODE_LOCKS : metric->modes;
    struct losses losses = losses_sum(stacks->profile, &stacks->selection, modes);
    if (losses.why_blind)
        return error_set(err, "%s", losses.why_blind);
    const char *unscanned =
        metric->column == COLUMN_LOST ? leaks_find_unscanned(stacks->profile, &stacks->selection) : NULL;
    if (unscanned)
        return error_set(err, "%s", unscanned);
    if (is_memory ? losses.events : lost_samples_matter(stacks, losses.samples))
        return error_set(err, "%s %s were lost",
                         amount(UNIT_COUNT, (int64_t)(is_memory ? losses.events : losses.samples)).text,
                         is_memory ? "allocation events" : "samples");
    if (losses.unseen_ns && !stacks->query->processes.count &&
        (double)MAX(losses.unseen_ns, SHORTEST_RUN_NS) * LEAST_SHARE > cpu_ns(stacks))
        return error_set(err, "it ran programs that were not profiled; --process judges the others alone");
    return true;
}

/* The module of a function of the user's that has no name, or 0. */
static uint32_t find_stripped(const struct profile *profile)
{
    array_each(function, &profile->functions)
        if (function->module && !*function->linkage && !function->origins)
            return function->module;
    return 0;
}

static bool check_zero(const struct stacks *stacks, struct error *err)
{
    const struct profile *profile = stacks->profile;
    enum column column = stacks->metric->column;
    uint32_t stripped = stacks->query->focus.count ? find_stripped(profile) : 0;
    if (profile->paused_ns)
        return error_set(err, "it was paused, and has no %s", stacks->metric->title);
    if (stripped)
        return error_set(err, "--focus matches nothing, and %s has functions with no names",
                         profile->modules.items[stripped].name);
    if (stacks->query->from_ns && stacks->query->from_ns >= profile->end_ns)
        return error_set(err, "it ends before --from");
    if (!query_narrows(stacks->query) &&
        (column == COLUMN_WALL || (column == COLUMN_TIME && cpu_ns(stacks) > SURELY_SAMPLED_NS)))
        return error_set(err, "it has no samples");
    return true;
}

bool losses_check_complete(const struct stacks *stacks, struct error *err)
{
    const struct profile *profile = stacks->profile;
    if (profile->recordings.items[1].state != RECORDING_FINISHED)
        return error_set(err, "it is cut short or still being recorded");
    if (profile->processes.count <= 1 || !(profile->modes & stacks->metric->modes))
        return error_set(err, "it recorded nothing");
    return check_losses(stacks, err) && (stacks->total || check_zero(stacks, err));
}
