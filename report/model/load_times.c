/* load_times.c: the records of when things happened within a slice. */
#include "report/model/loader.h"

enum { NS_PER_US = 1000 };

/* Nothing in a slice is later than its end, though the collector may have found it a little later. */
void load_moments(struct loader *loader, const struct record_costs *from)
{
    struct profile *profile = loader->profile;
    const struct slice *slice = &profile->slices.items[loader->file.slice];
    struct cost_run *run = &profile->runs.items[profile->runs.count - 1];
    uint64_t step_ns = slice->resolution_ns / MOMENT_STEPS, last_ns = slice->end_ns - (slice->end_ns > 0);
    run->first_moment = profile->moments.count;
    run->moment_count = step_ns ? from->moment_count : 0;
    for (const struct moment *moment = from->moments; moment && moment < from->moments + run->moment_count;
         moment++) {
        uint64_t start_ns = MIN((unsigned __int128)moment->start * step_ns, last_ns);
        uint64_t length_ns = MIN((unsigned __int128)moment->length * step_ns, slice->end_ns - start_ns);
        array_push(&profile->moments, (struct cost_moment){ start_ns, length_ns, moment->cost });
    }
}

void load_wait(struct loader *loader, const struct record_wait *from)
{
    struct profile *profile = loader->profile;
    const struct load_file *file = &loader->file;
    uint64_t end_ns = profile->slices.items[file->slice].end_ns;
    /* A wait may become a cost. */
    for (int column = COLUMN_LOCK_WAIT; column <= COLUMN_LOCK_RELEASE; column++)
        add_to_sum(&loader->sums[column], (from->length_us + from->others_us) * NS_PER_US + from->others + 1);
    array_push(
        &profile->waits,
        (struct one_wait){ .recording = file->recording,
                           .thread = file->threads.items[from->thread],
                           .timer = file->timers.items[from->timer],
                           .slice = file->slice,
                           .node = load_node_id(loader, from->node),
                           .ender = from->ender,
                           .ender_node = load_node_id(loader, from->ender_node),
                           .variable = file->locations.items[from->variable],
                           .flags = from->flags,
                           .kind = from->kind < AWAITED_COUNT ? from->kind : AWAITED_UNKNOWN,
                           .number = from->number,
                           .path = profile_text(profile, from->path.data, from->path.size),
                           .start_ns = from->start_us * NS_PER_US,
                           .end_ns = (from->start_us + from->length_us) * NS_PER_US,
                           .others = from->others,
                           .others_ns = from->others ? from->others_us * NS_PER_US : 0,
                           .others_start_ns = end_ns - MIN(from->others_span_us * NS_PER_US, end_ns) });
}

void load_states(struct loader *loader, const struct record_states *from)
{
    add_to_sum(&loader->sums[COLUMN_COUNT], (from->running_us + from->ready_us) * NS_PER_US);
    array_push(&loader->profile->states,
               (struct slice_states){ loader->file.slice, loader->file.threads.items[from->thread],
                                      from->running_us * NS_PER_US, from->ready_us * NS_PER_US });
}

/* The last slice with a wait of that thread and sort, among the files that have no gap between them. */
static uint32_t *latest_slice(const struct profile *profile, struct idmap *latest,
                              const struct one_wait *wait)
{
    return idmap_at(latest, 2 * wait->thread + !(wait->flags & WAIT_TIMED),
                    profile->recordings.items[wait->recording].covered_from_ns);
}

void load_drop_replaced_waits(struct profile *profile)
{
    const struct slice *slices = profile->slices.items;
    struct idmap latest = { 0 };
    array_each(wait, &profile->waits) {
        uint32_t *slice = latest_slice(profile, &latest, wait);
        *slice = !*slice || slices[wait->slice].end_ns > slices[*slice].end_ns ? wait->slice : *slice;
        uint64_t from_ns = profile->recordings.items[wait->recording].covered_from_ns;
        if (from_ns > profile->begin_ns)
            wait->start_ns = MIN(MAX(wait->start_ns, from_ns), wait->end_ns);
    }
    array_filter(wait, &profile->waits,
                 !(wait->flags & WAIT_UNFINISHED) ||
                     slices[wait->slice].end_ns == slices[*latest_slice(profile, &latest, wait)].end_ns);
    idmap_free(&latest);
}
