#include "collector/analyses/footprint/together.h"

#include "collector/analyses/footprint/growth.h"
#include "collector/analyses/footprint/sharing.h"

#include <sys/param.h>

static int64_t most_bytes;    /* Of the tree, or of any process in it. */
static int64_t sum_at_most;   /* Of the processes' own sizes, at that moment. */
static int64_t shared_bytes;  /* The tree's size when the shares were last given, */
static uint64_t shared_at_ns; /* which was then. */

static int64_t sum_of_sizes(void)
{
    int64_t sum = 0, count = 0;
    each_resident(process) {
        sum += resident_of(*process)->size.bytes;
        count++;
    }
    return count > 1 ? sum : 0;
}

bool together_is_near(void)
{
    int64_t sum = sum_of_sizes();
    return sum > most_bytes && sum >= sum_at_most - sum_at_most / 16;
}

static int64_t growth_of(const struct resident *resident)
{
    return resident->size.anonymous - resident->latest.size.anonymous;
}

/* What forks share stays with the eldest that has it. */
static void take_off(int64_t repeated)
{
    static const uint8_t markers[] = { MARKER_INHERITED, MARKER_GLOBALS, MARKER_STACKS };
    for (size_t row = 0; row < COUNT_OF(markers); row++)
        for (size_t i = processes.count; repeated && i--;) {
            struct resident *resident = resident_of_if_any(processes.items[i]);
            if (!resident || !resident->size.bytes || resident->family == processes.items[i]->serial)
                continue;
            struct part *part = snapshot_mark(&resident->share, processes.items[i], markers[row], 0);
            int64_t taken = MIN(repeated, MIN(part->bytes, resident->latest.forked_bytes));
            part->bytes -= taken;
            repeated -= taken;
        }
}

static void share_out(struct sharing sharing)
{
    shared_at_ns = recording_now();
    each_resident(process) {
        struct resident *resident = resident_of(*process);
        snapshot_copy(&resident->share, &resident->latest.snapshot);
        resident->share.time_ns = shared_at_ns;
        growth_add(&resident->share, *process, growth_of(resident), false);
        snapshot_mark(&resident->share, *process, MARKER_FILES, 0)->bytes = sharing.in_files;
        sharing.in_files = 0;
    }
    take_off(sharing.repeated);
    uint64_t total = 0;
    each_resident(process)
        total += snapshot_bytes(&resident_of(*process)->share);
    each_resident(process)
        resident_of(*process)->share.tree_bytes = recording_clamp(total);
    sum_at_most = sum_of_sizes();
}

void together_look(bool has_time)
{
    int64_t own = 0;
    bool has_shrunk = false, has_news = false;
    each_resident(process) {
        const struct resident *resident = resident_of(*process);
        const struct census *census = &resident->latest;
        most_bytes = MAX(most_bytes, resident->largest_size - census->ring_bytes - census->library_bytes);
        has_shrunk |=
            growth_of(resident) < 0 && size_differs(resident->size.anonymous, census->size.anonymous);
        has_news |= census->snapshot.time_ns > shared_at_ns;
        own += resident->size.anonymous + census->mapped_shared_bytes;
    }
    bool has_settled = shared_at_ns && recording_now() - shared_at_ns > 100 * MILLISECOND;
    int64_t least = most_bytes + most_bytes / (!has_time ? 25 : has_settled ? 1000 : 100);
    /* At the same size, a later census knows better whose the pages are. */
    if (has_time && has_news && shared_bytes >= most_bytes - most_bytes / 200)
        least = most_bytes - most_bytes / 200;
    if (has_shrunk || sum_of_sizes() <= least)
        return;
    struct sharing sharing = sharing_find();
    if (own + sharing.in_files - sharing.repeated > least) {
        share_out(sharing);
        shared_bytes = own + sharing.in_files - sharing.repeated;
        most_bytes = MAX(most_bytes, shared_bytes);
    }
}

bool together_is_largest(const struct snapshot *share)
{
    return share->time_ns == shared_at_ns;
}

void together_forget(void)
{
    most_bytes = sum_at_most = shared_bytes = 0;
}
