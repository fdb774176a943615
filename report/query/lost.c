/* lost.c: what the metric `lost` leaves out. */
#include "report/query/leaks.h"

bool leaks_suppress(struct profile *profile, const word_list *paths, struct error *err)
{
    if (!paths->count)
        return true;
    bool *suppressed = suppressions_apply(paths, profile, err);
    if (!suppressed)
        return false;
    array_each(leak, &profile->leaks) {
        struct cost *cost = &profile->costs.items[leak->cost];
        leak->is_suppressed = suppressed[cost->node] || suppressed[leak->holder];
        cost->value = leak->is_suppressed ? 0 : cost->value;
    }
    free(suppressed);
    return true;
}

const char *leaks_why_unscanned(struct profile *profile, uint32_t id)
{
    const struct process *process = &profile->processes.items[id];
    const struct recording *recording = &profile->recordings.items[process->recording];
    if (!(recording->modes & MODE_LEAKS))
        return "was recorded without `-m leaks`";
    if (recording->sample_bytes)
        return "had its allocations sampled";
    if (process->ending != ENDING_EXIT && process->ending != ENDING_QUICK)
        return process_ending_text(profile, id);
    if (process->unseen_frees.paused)
        return "was paused";
    return process->unseen_frees.lost_events ? "lost events" : "could not be stopped and read at its exit";
}

const char *leaks_find_unscanned(struct profile *profile, const struct selection *selection)
{
    for (uint32_t id = 1; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.items[id];
        bool is_sampled = profile->recordings.items[process->recording].sample_bytes;
        if (selection->processes[id] && !process->is_scanned && process->ending != ENDING_EXEC &&
            (process->peaks[SPACE_HEAP].bytes || process->unseen_frees.paused || is_sampled))
            return profile_format(profile, "%s %s, so it was not scanned for lost blocks",
                                  process_label(profile, id), leaks_why_unscanned(profile, id));
    }
    return NULL;
}
