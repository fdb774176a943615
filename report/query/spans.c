/* spans.c: timings from the program's own timers. */
#include "report/query/spans.h"

void timing_note_resident(struct timing *timing, uint64_t time_ns, uint64_t bytes)
{
    if (bytes && time_ns >= timing->stopped_ns) {
        timing->resident_bytes = (int64_t)MIN(bytes, INT64_MAX);
        timing->stopped_ns = time_ns;
    }
}

/* Of the part that was recorded and is selected. */
static int64_t lifetime_ns(const struct profile *profile, const struct selection *selection, uint32_t id)
{
    const struct thread *thread = &profile->threads.items[id];
    const struct process *process = thread_process(profile, id);
    uint64_t end_ns = thread->end_ns                      ? thread->end_ns
                      : process->ending != ENDING_RUNNING ? process->end_ns
                                                          : UINT64_MAX;
    uint64_t start_ns = MAX(thread->start_ns, selection->begin_ns) + profile->paused_ns;
    end_ns = MIN(end_ns, selection->end_ns);
    return end_ns > start_ns ? (int64_t)MIN(end_ns - start_ns, INT64_MAX / 2 / profile->threads.count) : 0;
}

/* Idle pools would swamp the rest, so only the threads that ran a timer count, and their main threads. */
static void add_threads(struct timings *timings, span_list *spans, const struct profile *profile,
                        const struct selection *selection, const int64_t *timed_ns, bool only_timed)
{
    bool *has_timers = xcalloc(profile->processes.count, sizeof *has_timers);
    for (uint32_t id = 1; id < profile->threads.count; id++)
        has_timers[profile->threads.items[id].process] |= timed_ns[id] != 0;
    for (uint32_t id = 1; id < profile->threads.count; id++) {
        const struct thread *thread = &profile->threads.items[id];
        if (!selection->threads[id] ||
            !(timed_ns[id] || (thread->flags & THREAD_MAIN && has_timers[thread->process])))
            continue;
        int64_t whole_ns = MAX(only_timed ? 0 : lifetime_ns(profile, selection, id), timed_ns[id]);
        timings->places.items[0].self_ns += whole_ns - timed_ns[id];
        array_push(spans, (struct span){ id, 0, whole_ns });
    }
    array_each(sample, &profile->memory)
        if (has_timers[sample->process] && selection->slices[sample->slice])
            timing_note_resident(timings->places.items, profile->slices.items[sample->slice].start_ns,
                                 sample->resident_bytes);
    free(has_timers);
}

static void add_totals(struct timings *timings, span_list *spans, const struct profile *profile,
                       const struct selection *selection, int64_t *timed_ns)
{
    array_each(total, &profile->timer_totals) {
        if (!selection_has_timer_total(selection, total))
            continue;
        struct timing *place = &timings->places.items[total->timer];
        uint64_t end_ns = profile->slices.items[total->slice].end_ns;
        place->self_ns += (int64_t)total->self_ns;
        timed_ns[total->thread] += (int64_t)total->self_ns;
        timing_note_resident(place, end_ns, total->resident_bytes);
        timing_note_resident(timings->places.items, end_ns, total->resident_bytes);
        array_push(spans, (struct span){ total->thread, total->timer, (int64_t)total->inclusive_ns });
    }
}

static bool add_allocations(struct timings *timings, struct profile *profile, const struct query *query,
                            struct error *err)
{
    struct stacks stacks;
    bool ok = stacks_build(&stacks, profile, query, metric_of(COLUMN_BYTES), PER_FUNCTION, err);
    for (struct share share = { 0 }; ok && stacks_next_share(&stacks, COLUMN_BYTES, &share);)
        timings->places.items[share.timer].allocated_bytes += share.value;
    stacks_free(&stacks);
    return ok;
}

bool spans_from_timers(struct timings *timings, span_list *spans, struct profile *profile,
                       const struct query *query, struct error *err)
{
    if (!(profile->modes & MODE_TIMERS))
        return error_set(err,
                         "the profile has no timers: record with `-m timers`, or make timers of functions "
                         "with --category NAME=REGEX");
    if (query->focus.count || query->ignore.count)
        profile_note(profile, "timers have no stacks, so --focus and --ignore leave their times as they are");
    for (size_t id = 1; id < profile->timers.count; id++)
        array_push(&timings->places, (struct timing){ .name = profile->timers.items[id].name,
                                                      .parent = profile->timers.items[id].parent });
    struct selection selection;
    bool ok = selection_make(&selection, profile, query, err);
    if (ok) {
        int64_t *timed_ns = xcalloc(profile->threads.count, sizeof *timed_ns);
        add_totals(timings, spans, profile, &selection, timed_ns);
        add_threads(timings, spans, profile, &selection, timed_ns, query->timers.count);
        free(timed_ns);
    }
    selection_free(&selection);
    return ok && (!timings->has_allocations || add_allocations(timings, profile, query, err));
}
