/* lost.c: what the metric `lost` leaves out, and what to call the blocks that a process has left. */
#include "report/query/leaks.h"

const char *const left_kind_names[] = { "Lost", "Not freed", "Still live", "Suppressed", "Set apart" };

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

const char *leaks_why_still_live(struct profile *profile, const struct query *query, uint32_t id)
{
    const struct process *process = &profile->processes.items[id];
    if (query->from_ns || query->to_ns || process->unseen_frees.partial)
        return "was seen for only a part of its run";
    if (process->ending == ENDING_QUICK)
        return "ended by _exit, without cleaning up";
    if (process->ending != ENDING_EXIT)
        return process_ending_text(profile, id);
    if (process->unseen_frees.paused)
        return "was not recorded while paused";
    if (process->unseen_frees.lost_events)
        return "lost events";
    return profile->recordings.items[process->recording].state == RECORDING_CUT
               ? "is in a file that was cut short"
               : NULL;
}

enum left_kind leaks_set_aside(const struct profile *profile, const struct query *query,
                               const bool *suppressed, uint32_t node, enum left_kind otherwise)
{
    return !query->raw && runtime_keeps(profile, node) ? LEFT_SET_APART
           : suppressed[node]                          ? LEFT_SUPPRESSED
                                                       : otherwise;
}
