/* tree.c: finds the moment at which the processes together have allocated the most. Their events have no
 * order among them, so a process counts with what it has held at two polls in a row. */
#include "collector/analyses/footprint/snapshot.h"

#include <sys/param.h>

enum {
    STEP_SHARE = 200, /* A new peak is higher than the last by one part in so many, or has settled. */
    REST_PER_WORK = 20,
};

struct share {
    int64_t before; /* Its live bytes at the poll before. */
    int64_t peak_before;
    struct snapshot snapshot;
};

struct shares {
    struct share of[SPACE_COUNT];
};

extern const struct stage tree_analysis;
STAGE_STATE(tree_analysis, process, struct shares, shares_of)

/* The most that the tree, or any process in it, has had. Below that, one process's own peak says it all. */
static int64_t highest[SPACE_COUNT];
static int64_t of_tree[SPACE_COUNT]; /* In the latest snapshots. */
static uint64_t rested_ns;
static bool is_second_look;

static bool is_member(struct process *process)
{
    return heap_of_if_any(process) && (process->modes & MODE_ALLOCATIONS || process->is_ended);
}

static int64_t live_now(struct process *process, enum space space)
{
    bool is_leaving = process->is_dead || process->is_ended ||
                      (process->shared && process->shared->ending != ENDING_RUNNING);
    return is_leaving ? 0 : (int64_t)recording_clamp(heap_of(process)->spaces[space].live_bytes);
}

/* `spiked` has had a peak of its own since the poll before, and counts with that. */
static void take_snapshot(enum space space, const struct process *spiked)
{
    uint64_t now_ns = recording_now();
    int64_t total = 0;
    array_each(item, &processes) {
        struct process *process = *item;
        if (!is_member(process) || (process != spiked && !live_now(process, space)))
            continue;
        struct snapshot *snapshot = &shares_of(process)->of[space].snapshot;
        snapshot->parts.count = 0;
        array_each(thread, &process->threads)
            each_live_cell(id, *thread) {
                int64_t bytes = process == spiked ? bytes_at_peak(heap_of(process), *id)
                                                  : (int64_t)lives.items[*id].bytes;
                if (bytes && cells.items[*id].space == space)
                    array_push(&snapshot->parts, (struct part){ .cell = *id, .bytes = bytes });
            }
        snapshot->time_ns = now_ns;
        snapshot->is_unwritten = true;
        total = (int64_t)recording_clamp(total + snapshot_bytes(snapshot));
    }
    array_each(process, &processes)
        if (is_member(*process) && shares_of(*process)->of[space].snapshot.time_ns == now_ns)
            shares_of(*process)->of[space].snapshot.tree_bytes = total;
    highest[space] = MAX(highest[space], of_tree[space] = total);
    rested_ns = now_ns + REST_PER_WORK * (recording_now() - now_ns);
}

/* Returns whether another poll may show a new peak. */
static bool look_at(enum space space)
{
    uint64_t held = 0, now = 0;
    int64_t spike = 0;
    const struct process *spiked = NULL;
    array_each(item, &processes) {
        struct process *process = *item;
        if (!is_member(process))
            continue;
        struct share *share = &shares_of(process)->of[space];
        int64_t live = live_now(process, space), steady = MIN(live, share->before);
        int64_t peak = (int64_t)recording_clamp(heap_of(process)->spaces[space].peak_bytes);
        if (peak > share->peak_before && peak - steady > spike) {
            spike = peak - steady;
            spiked = process;
        }
        held += steady;
        now += live;
        highest[space] = MAX(highest[space], peak);
        share->before = live;
        share->peak_before = peak;
    }
    uint64_t least = highest[space] + highest[space] / STEP_SHARE;
    bool is_much_higher = held + spike > least + least / 16;
    bool has_settled = held == now && held > (uint64_t)highest[space] && highest[space] == of_tree[space];
    if (is_much_higher || ((held + spike > least || has_settled) && recording_now() >= rested_ns))
        take_snapshot(space, spiked);
    return now > (uint64_t)(highest[space] + highest[space] / STEP_SHARE);
}

static void end_poll(void)
{
    if (!(recording.modes & MODE_ALLOCATIONS))
        return;
    bool may_peak = false;
    for (int space = 0; space < SPACE_COUNT; space++)
        may_peak |= look_at(space);
    if ((is_second_look = may_peak && !is_second_look))
        arena_wake_collector(recording.arena);
}

static void end_slice(struct process *process, const struct slice *slice)
{
    for (int space = 0; shares_of_if_any(process) && slice->is_aged && space < SPACE_COUNT; space++) {
        struct snapshot *snapshot = &shares_of(process)->of[space].snapshot;
        if (snapshot->is_unwritten && (int64_t)snapshot->tree_bytes >= highest[space])
            snapshot_write(snapshot, process, COLUMN_TREE_PEAK, space);
        array_free(&snapshot->parts);
        snapshot->is_unwritten = false;
    }
}

static void begin_file(struct process *unused)
{
    (void)unused;
    memset(highest, 0, sizeof highest);
}

static void keep(struct process *process)
{
    for (int space = 0; shares_of_if_any(process) && space < SPACE_COUNT; space++)
        snapshot_keep(&shares_of(process)->of[space].snapshot);
}

static void free_process(struct process *process)
{
    for (int space = 0; shares_of_if_any(process) && space < SPACE_COUNT; space++)
        array_free(&shares_of(process)->of[space].snapshot.parts);
}

const struct stage tree_analysis = {
    .end_poll = end_poll,
    .end_slice = end_slice,
    .begin_file = begin_file,
    .keep = keep,
    .free_process = free_process,
};
