/* resident.c: watches the size of each process, and decides when a census is worth its cost. */
#include "collector/analyses/footprint/growth.h"
#include "collector/analyses/footprint/together.h"

#include <sys/param.h>

enum {
    /* Ticks come the more seldom, the longer nothing has grown. */
    LEAST_GAP_NS = 4 * MILLISECOND,
    LONGEST_GAP_NS = 100 * MILLISECOND,
    GAP_SHARE = 8,
    REST_PER_TICK = 50,

    /* Censuses may take these shares of the collector's idle time, and of all time. */
    IDLE_SHARE = 24,
    BUSY_SHARE = 200,
    MOST_SAVED_NS = 40 * MILLISECOND,

    ALIKE_SHARE =
        500, /* Two states are alike if their live bytes differ by less than so small a part of the size. */
    LEAST_STEADY_NS = 50 * MILLISECOND,
};

static uint64_t due_ns = UINT64_MAX, grown_ns;
static int64_t allowance_ns = 3 * MILLISECOND, tree_allowance_ns = 10 * MILLISECOND;

static int64_t live_bytes(struct process *process)
{
    return (int64_t)recording_clamp(heap_of(process)->spaces[SPACE_HEAP].live_bytes);
}

static void read_size(struct process *process, uint64_t now_ns)
{
    struct resident *resident = resident_of(process);
    if (!process->shared || process->is_dead || !(process->modes & MODE_ALLOCATIONS) ||
        process->shared->ending != ENDING_RUNNING || !resident_size_read(process, &resident->size) ||
        process->shared->ending == ENDING_EXEC) {
        resident->size.bytes = 0;
        return;
    }
    int64_t bytes = resident->size.bytes, live = resident->live = live_bytes(process);
    grown_ns = bytes > resident->latest.size.bytes && size_differs(bytes, resident->latest.size.bytes)
                   ? now_ns
                   : grown_ns;
    resident->most_bytes = MAX(resident->most_bytes, bytes);
    if (size_differs(bytes, resident->largest_size) || llabs(live - resident->steady_live) > bytes / 20) {
        resident->steady_live = live;
        resident->steady_since_ns = now_ns;
    } else if (llabs(live - resident->largest_live) <= bytes / ALIKE_SHARE) {
        resident->largest_lasted_ns = MAX(resident->largest_lasted_ns, now_ns - resident->steady_since_ns);
    }
}

/* A program that frees all on its way out says nothing new by that. */
static bool has_settled_otherwise(const struct resident *resident, uint64_t now_ns)
{
    uint64_t least_ns = resident->steady_live < resident->largest_live / 4 ? SECOND : LEAST_STEADY_NS;
    return llabs(resident->live - resident->largest_live) > resident->size.bytes / ALIKE_SHARE &&
           now_ns - resident->steady_since_ns > MAX(resident->largest_lasted_ns, least_ns);
}

/* How many bytes a census would tell about. A fork's pages become its own with no change of size. */
static int64_t need_of(struct process *process, bool is_tree_near, uint64_t now_ns)
{
    const struct resident *resident = resident_of(process);
    int64_t bytes = resident->size.bytes;
    uint64_t since_ns = now_ns - MIN(resident->latest.snapshot.time_ns, now_ns);
    if (!since_ns)
        return 0;
    if (bytes > resident->largest_size &&
        (size_differs(bytes, resident->largest_size) ||
         (since_ns > LEAST_STEADY_NS && bytes > resident->largest_size + bytes / 500)))
        return bytes - resident->largest_size;
    if (has_settled_otherwise(resident, now_ns))
        return bytes / 20;
    if (is_tree_near && size_differs(bytes, resident->latest.size.bytes))
        return llabs(bytes - resident->latest.size.bytes);
    return is_tree_near && since_ns > MAX((now_ns - process->start_ns) / 4, LEAST_STEADY_NS)
               ? resident->latest.forked_bytes / 20
               : 0;
}

static void take_census(struct process *process, uint64_t now_ns)
{
    struct resident *resident = resident_of(process);
    bool has_settled = has_settled_otherwise(resident, now_ns);
    if (!census_take(&resident->latest, process, resident->size, resident->has_forked)) {
        resident->size.bytes = 0;
        return;
    }
    resident->size = resident->latest.size;
    resident->most_bytes = MAX(resident->most_bytes, resident->size.bytes);
    if (resident->size.bytes <= resident->largest_size && !has_settled)
        return;
    snapshot_copy(&resident->largest, &resident->latest.snapshot);
    resident->largest_size = resident->size.bytes;
    resident->largest_live = live_bytes(process);
    /* So that a heap that wavers is counted ever more seldom. */
    resident->largest_lasted_ns = has_settled ? now_ns - resident->steady_since_ns : 0;
    resident->steady_since_ns = now_ns;
}

static struct process *find_neediest(uint64_t now_ns)
{
    struct process *neediest = NULL;
    bool is_tree_near = together_is_near();
    int64_t most = 0;
    each_resident(process) {
        int64_t need = need_of(*process, is_tree_near, now_ns);
        neediest = need > most ? *process : neediest;
        most = MAX(need, most);
    }
    return neediest;
}

static int64_t own_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void tick(uint64_t now_ns)
{
    static int64_t last_ns, last_cpu_ns;
    int64_t start_cpu_ns = own_cpu_ns(), passed_ns = (int64_t)now_ns - last_ns;
    int64_t earned_ns =
        MAX(passed_ns - (start_cpu_ns - last_cpu_ns), 0) / IDLE_SHARE + passed_ns / BUSY_SHARE;
    allowance_ns = MIN(allowance_ns + earned_ns, MOST_SAVED_NS);
    tree_allowance_ns = MIN(tree_allowance_ns + earned_ns, MOST_SAVED_NS);
    bool is_wanted = false;
    array_each(process, &processes)
        if (resident_of_if_any(*process)) {
            read_size(*process, now_ns);
            is_wanted |= (*process)->modes & MODE_ALLOCATIONS && !(*process)->is_ended;
        }
    int64_t read_cpu_ns = own_cpu_ns();
    for (struct process *process;
         own_cpu_ns() - read_cpu_ns < allowance_ns && (process = find_neediest(now_ns));)
        take_census(process, now_ns);
    int64_t counted_cpu_ns = own_cpu_ns();
    together_look(tree_allowance_ns > 0);
    last_ns = (int64_t)now_ns;
    last_cpu_ns = own_cpu_ns();
    allowance_ns -= counted_cpu_ns - read_cpu_ns;
    tree_allowance_ns -= last_cpu_ns - counted_cpu_ns;
    int64_t gap_ns = MIN(MAX((int64_t)(now_ns - grown_ns) / GAP_SHARE, LEAST_GAP_NS), LONGEST_GAP_NS);
    due_ns =
        is_wanted ? recording_now() + MAX(gap_ns, (read_cpu_ns - start_cpu_ns) * REST_PER_TICK) : UINT64_MAX;
}

/* A census goes with the blocks as they are, so it follows a poll. */
static uint64_t wake(void)
{
    if (recording_now() >= due_ns)
        arena_wake_collector(recording.arena);
    return due_ns;
}

static void end_poll(void)
{
    if (due_ns != UINT64_MAX && recording_now() >= due_ns)
        tick(recording_now());
}

/* Until the next census of each, the two are taken to share all. */
static void begin_fork(struct process *process, struct process *parent)
{
    struct resident *own = resident_of(process), *parents = resident_of(parent);
    struct resident_size size = parents->size, own_size = { .anonymous = INT64_MAX };
    resident_size_read(parent, &size);
    resident_size_read(process, &own_size);
    int64_t bytes = MIN(size.anonymous, own_size.anonymous);
    own->family = parents->family;
    own->latest.size = (struct resident_size){ bytes, bytes, 0 };
    own->latest.forked_bytes = bytes;
    snapshot_mark(&own->latest.snapshot, process, MARKER_INHERITED, bytes);
    snapshot_copy(&own->largest, &own->latest.snapshot);
    parents->has_forked = true;
    parents->latest.forked_bytes = MAX(parents->latest.forked_bytes, bytes);
    array_free(&parents->latest.forked);
}

static void on_modes(struct process *process)
{
    if (!(process->modes & MODE_ALLOCATIONS) || process->is_attached || !process->shared)
        return;
    bool is_new = !resident_of_if_any(process);
    grown_ns = recording_now();
    due_ns = MIN(due_ns, grown_ns + LEAST_GAP_NS / 2);
    struct process *parent = process->shared->is_fork ? process_find(process->parent_pid) : NULL;
    if (is_new)
        resident_of(process)->family = process->serial;
    if (is_new && parent && resident_of_if_any(parent))
        begin_fork(process, parent);
}

static void on_process_end(struct process *process, const struct process_end *unused)
{
    (void)unused;
    if (resident_of_if_any(process))
        resident_of(process)->size.bytes = 0;
}

/* The kernel knows the peak, which is seldom the moment of a census. It tells at an exit, unless the program
 * before an exec was larger. */
static void write_largest(struct process *process, struct resident *resident)
{
    uint64_t seen = MAX(resident->most_bytes - resident->latest.ring_bytes, 0),
             peak = process->peak_resident_bytes;
    bool is_told =
        (process->ending == ENDING_EXIT || process->ending == ENDING_QUICK) && seen <= peak + peak / 8;
    int64_t bytes = (int64_t)(is_told ? peak : MAX(peak, seen)) - resident->latest.library_bytes;
    if (!resident->largest.is_unwritten && bytes <= resident->written_bytes)
        return;
    struct snapshot whole = { 0 };
    snapshot_copy(&whole, &resident->largest);
    growth_add(&whole, process, bytes - snapshot_bytes(&whole), size_differs(bytes, snapshot_bytes(&whole)));
    whole.time_ns = whole.time_ns ?: recording.slice_start_ns;
    snapshot_write(&whole, process, COLUMN_RESIDENT, SPACE_HEAP);
    array_free(&whole.parts);
    resident->written_bytes = bytes;
    resident->largest.is_unwritten = false;
}

static void end_slice(struct process *process, const struct slice *slice)
{
    struct resident *resident = resident_of_if_any(process);
    if (!resident || !slice->is_aged)
        return;
    write_largest(process, resident);
    if (resident->share.is_unwritten && together_is_largest(&resident->share))
        snapshot_write(&resident->share, process, COLUMN_TREE_RESIDENT, SPACE_HEAP);
    array_free(&resident->share.parts);
    resident->share.is_unwritten = false;
}

static void begin_file(struct process *process)
{
    struct resident *resident = resident_of_if_any(process);
    together_forget();
    if (!resident)
        return;
    resident->most_bytes = resident->largest_size = resident->written_bytes = 0;
    array_free(&resident->largest.parts);
}

static void keep(struct process *process)
{
    const struct resident *resident = resident_of_if_any(process);
    if (!resident)
        return;
    snapshot_keep(&resident->latest.snapshot);
    snapshot_keep(&resident->largest);
    snapshot_keep(&resident->share);
}

static void free_process(struct process *process)
{
    struct resident *resident = resident_of_if_any(process);
    if (!resident)
        return;
    census_free(&resident->latest);
    array_free(&resident->largest.parts);
    array_free(&resident->share.parts);
}

const struct stage resident_analysis = {
    .end_poll = end_poll,
    .wake = wake,
    .on_process_end = on_process_end,
    .on_modes = on_modes,
    .end_slice = end_slice,
    .begin_file = begin_file,
    .keep = keep,
    .free_process = free_process,
};
