#include "collector/analyses/footprint/together.h"

#include "collector/analyses/footprint/growth.h"

#include <sys/param.h>

static int64_t most_bytes;  /* Of the tree, or of any process in it. */
static int64_t sum_at_most; /* Of the processes' own sizes, at that moment. */
static uint64_t shared_at_ns;

static int64_t sum_of_sizes(void)
{
    int64_t sum = 0, count = 0;
    each_resident(process)
    {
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

static int by_place(const void *left, const void *right)
{
    const struct file_run *a = left, *b = right;
    return COMPARE(a->file, b->file) ?: COMPARE(a->start, b->start);
}

/* But for what is charged to a stack. */
static int64_t bytes_of_files(void)
{
    file_runs all = { 0 };
    int64_t bytes = 0;
    each_resident(process)
    {
        array_each(run, &resident_of(*process)->latest.files)
            array_push(&all, *run);
        bytes -= resident_of(*process)->latest.mapped_shared_bytes;
    }
    array_sort(&all, by_place);
    uint64_t file = 0, end = 0;
    array_each(run, &all) {
        end = run->file == file ? MAX(end, run->start) : run->start;
        bytes += run->end > end ? (int64_t)(run->end - end) : 0;
        end = MAX(end, run->end);
        file = run->file;
    }
    array_free(&all);
    return MAX(bytes, 0);
}

/* What forks share counts with their parent or, if that has gone, with the eldest of them. */
static int64_t counted_elsewhere(const struct process *process, const struct resident *resident)
{
    if (resident->latest.parents_bytes)
        each_resident(other) if ((*other)->serial == process->parent_serial ||
                                 ((*other)->parent_serial == process->parent_serial &&
                                  (*other)->serial < process->serial &&
                                  (*other)->shared->is_fork)) return resident->latest.parents_bytes;
    return 0;
}

static int64_t growth_of(const struct resident *resident)
{
    return resident->size.anonymous - resident->latest.size.anonymous;
}

static void share_out(int64_t in_files)
{
    uint64_t total = 0;
    shared_at_ns = recording_now();
    each_resident(process)
    {
        struct resident *resident = resident_of(*process);
        snapshot_copy(&resident->share, &resident->latest.snapshot);
        resident->share.time_ns = shared_at_ns;
        growth_add(&resident->share, *process, growth_of(resident), false);
        snapshot_mark(&resident->share, *process, MARKER_INHERITED, -counted_elsewhere(*process, resident));
        snapshot_mark(&resident->share, *process, MARKER_FILES, 0)->bytes = in_files;
        in_files = 0;
        total += snapshot_bytes(&resident->share);
    }
    each_resident(process) resident_of(*process)->share.tree_bytes = recording_clamp(total);
    sum_at_most = sum_of_sizes();
}

void together_look(bool has_time)
{
    static int64_t in_files, counted_at_sum; /* As last counted. */
    int64_t own = 0, sum_of_files = 0;
    bool has_shrunk = false;
    each_resident(process)
    {
        const struct resident *resident = resident_of(*process);
        const struct census *census = &resident->latest;
        int64_t growth = growth_of(resident);
        most_bytes = MAX(most_bytes, resident->largest_size - census->ring_bytes - census->library_bytes);
        has_shrunk |= growth < 0 && size_differs(resident->size.anonymous, census->size.anonymous);
        own += census->size.anonymous + census->mapped_shared_bytes + growth -
               counted_elsewhere(*process, resident);
        sum_of_files += census->size.bytes - census->size.anonymous - census->ring_bytes;
    }
    bool has_settled = shared_at_ns && recording_now() - shared_at_ns > 100 * MILLISECOND;
    int64_t least = most_bytes + most_bytes / (!has_time ? 25 : has_settled ? 1000 : 100);
    if (has_shrunk || !sum_of_sizes() || own + sum_of_files <= least)
        return;
    if (sum_of_files != counted_at_sum)
        in_files = bytes_of_files();
    counted_at_sum = sum_of_files;
    int64_t estimate = own + in_files;
    if (estimate > least) {
        share_out(in_files);
        most_bytes = estimate;
    }
}

bool together_is_largest(const struct snapshot *share)
{
    return share->time_ns == shared_at_ns;
}

void together_forget(void)
{
    most_bytes = sum_at_most = 0;
}
