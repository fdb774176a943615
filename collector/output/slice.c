#include "collector/output/slice.h"

#include "collector/cells.h"
#include "collector/heap/mappings.h"
#include "collector/output/notes.h"
#include "collector/output/sink.h"
#include "collector/timers/timers.h"
#include "collector/waiting/locks.h"
#include "collector/waiting/task.h"
#include "collector/waiting/wall.h"
#include "collector/watch/account.h"
#include "collector/watch/ending.h"
#include "collector/watch/members.h"

#include <sys/param.h>

#include <errno.h>
#include <stdio.h>

#define SHORTEST_SLICE_NS (10 * MILLISECOND)
#define LONGEST_SLICE_NS (500 * MILLISECOND)
#define IDLE_REFRESH_NS SECOND

/* The modes that each column serves. */
#define MODES_OF(name, number, modes, ...) [COLUMN_##name] = (modes),
static const uint32_t column_modes[COLUMN_COUNT] = { MEASURES(MEASURE_COLUMNS, MODES_OF, MODES_OF) };

struct entry {
    uint32_t group; /* The timer and the space. */
    uint32_t node;  /* In the file. */
    const struct cell *cell;
};

uint64_t slice_due_ns(void)
{
    int64_t length_ns = (int64_t)recording.slice_start_ns / 12;
    length_ns = length_ns < SHORTEST_SLICE_NS ? SHORTEST_SLICE_NS : length_ns;
    return recording.slice_start_ns + (length_ns < LONGEST_SLICE_NS ? length_ns : LONGEST_SLICE_NS);
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *left = a, *right = b;
    return left->group != right->group ? COMPARE(left->group, right->group)
                                       : COMPARE(left->node, right->node);
}

/* The columns of this thread's that go in this sink, as bits. */
static uint32_t wanted_columns(const struct sink *sink, const struct thread *thread)
{
    uint32_t modes = sink_modes(sink, thread), columns = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        columns |= column_modes[column] & modes ? 1U << column : 0;
    return columns;
}

static uint32_t filled_columns(const struct cell *cell)
{
    uint32_t columns = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        columns |= cell->values[column] ? 1U << column : 0;
    return columns;
}

static void write_group(struct sink *sink, const struct entry *entries, size_t count, uint32_t columns)
{
    static ARRAY(struct cost) costs;
    const struct cell *first = entries->cell;
    uint32_t thread = sink_thread(sink, first->thread, false), timer = timers_define(sink, first->timer);
    for (; columns; columns &= columns - 1) {
        int column = __builtin_ctz(columns);
        costs.count = 0;
        for (size_t i = 0; i < count; i++)
            if (entries[i].cell->values[column])
                array_push(&costs,
                           (struct cost){ entries[i].node, (int64_t)entries[i].cell->values[column] });
        if (costs.count)
            sink_put_in_slice(sink,
                              &(struct record){ RECORD_COSTS, .costs = { thread, timer, first->space, column,
                                                                         costs.count, costs.items } });
    }
}

static void write_cells(struct sink *sink, const struct thread *thread)
{
    static ARRAY(struct entry) entries;
    entries.count = 0;
    uint32_t wanted = wanted_columns(sink, thread), filled = 0;
    array_each(id, &thread->dirty_cells) {
        const struct cell *cell = &cells.items[*id];
        uint32_t columns = filled_columns(cell) & wanted;
        if (columns)
            array_push(&entries, (struct entry){ cell->timer * SPACE_COUNT + cell->space,
                                                 sink_node(sink, cell->node), cell });
        filled |= columns;
        sink->scope.time_ns += columns & 1U << COLUMN_TIME ? account_clamp(cell->values[COLUMN_TIME]) : 0;
    }
    array_sort(&entries, compare_entries);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        while (end < entries.count && entries.items[end].group == entries.items[first].group)
            end++;
        write_group(sink, &entries.items[first], end - first, filled);
    }
}

static void refresh_name(struct thread *thread)
{
    const struct process *process = thread->process;
    char name[sizeof thread->name + 1];
    if (thread->end_ns || !process->shared || process->is_foreign ||
        atomic_load(&process->shared->ending) == ENDING_EXEC ||
        !proc_read(name, sizeof name, "%d/task/%u/comm", process->pid, thread->tid))
        return;
    name[strlen(name) ? strlen(name) - 1 : 0] = '\0';
    thread->changed |= strcmp(name, thread->name) != 0;
    memcpy(thread->name, name, sizeof thread->name);
}

static void refresh_ready(struct thread *thread)
{
    struct process *process = thread->process;
    struct task task = { process->pid, (pid_t)thread->tid, -1, -1 };
    struct task_counts counts;
    if (thread->tid && !process->is_foreign && proc_is_ours() && !thread->has_left &&
        task_read_counts(&task, &counts)) {
        process->ready_ns = (process->ready_ns ?: 1) + MAX(counts.ready_ns - thread->ready_ns, 0);
        thread->ready_ns = counts.ready_ns;
    }
    task_close(&task);
}

/* Writes a new peak's record, and charges its costs to this slice. */
static void write_peak(struct process *process, enum space index)
{
    struct heap_space *space = &process->heap.spaces[index];
    if (space->written_number == space->peak_number)
        return;
    space->written_number = space->peak_number;
    array_each(sink, &sinks)
        if ((*sink)->modes & MODE_ALLOCATIONS)
            sink_put_in_slice(
                *sink, &(struct record){ RECORD_PEAK, .peak = { sink_process(*sink, process, false), index,
                                                                space->peak_ns, space->peak_bytes } });
    array_each(thread, &process->threads)
        array_each(id, &(*thread)->cells) {
            int64_t bytes = heap_bytes_at_peak(&process->heap, &cells.items[*id]);
            if (bytes && cells.items[*id].space == index)
                cell_touch(*id)->values[COLUMN_PEAK] = bytes;
        }
}

static void write_memory(struct process *process, uint64_t now_ns, bool with_peaks)
{
    struct heap_space *spaces = process->heap.spaces;
    array_each(sink, &sinks) {
        bool with_heap = (*sink)->modes & MODE_ALLOCATIONS;
        struct record_memory memory = { sink_process(*sink, process, false), process->resident_bytes,
                                        with_heap ? spaces[SPACE_HEAP].slice_bytes : 0,
                                        with_heap ? spaces[SPACE_MAPPED].slice_bytes : 0,
                                        with_heap ? spaces[SPACE_POOL].slice_bytes : 0 };
        sink_put_in_slice(*sink, &(struct record){ RECORD_MEMORY, .memory = memory });
    }
    for (int index = 0; index < SPACE_COUNT; index++) {
        struct heap_space *space = &spaces[index];
        space->slice_bytes = space->live_bytes;
        if (space->dated_number != space->peak_number)
            space->peak_ns = (recording.slice_start_ns + now_ns) / 2;
        space->dated_number = space->peak_number;
        if (with_peaks)
            write_peak(process, index);
    }
}

static void write_threads(struct process *process)
{
    array_each(item, &process->dirty_threads) {
        struct thread *thread = *item;
        array_each(sink, &sinks)
            write_cells(*sink, thread);
        array_each(id, &thread->dirty_cells) {
            memset(cells.items[*id].values, 0, sizeof cells.items->values);
            cells.items[*id].is_dirty = false;
        }
        thread->dirty_cells.count = 0;
    }
    process->dirty_threads.count = 0;

    array_each(item, &process->threads) {
        array_each(sink, &sinks)
            if ((*item)->changed && sink_has_thread(*sink, *item))
                sink_thread(*sink, *item, true);
        (*item)->changed = false;
    }
}

static void write_process(struct process *process, uint64_t now_ns, bool whole)
{
    bool is_due = whole || process->is_active || process->changed || process->dirty_threads.count ||
                  process->has_running_timers || process->pidfd < 0 ||
                  now_ns - process->refreshed_ns > IDLE_REFRESH_NS;
    if (!is_due)
        return;
    if (!process->is_ended)
        members_refresh(process);
    process->refreshed_ns = now_ns;
    if (process->is_hidden || (!process->is_ended && !process->shared && !process->is_root))
        return;
    if (process->shared)
        ending_report_losses(process);
    if (process->shared && whole)
        account_settle_process(process);
    if (whole && process->is_root && process->ending != ENDING_EXEC)
        account_settle_rest(process);

    /* A peak is as long as the list of stacks, so a running process gets one only as its age doubles. */
    bool is_older = now_ns - process->start_ns > 2 * process->peak_age_ns + SECOND;
    if (is_older)
        process->peak_age_ns = now_ns - process->start_ns;
    array_each(thread, &process->dirty_threads)
        if (wall_name_is_due(*thread)) {
            refresh_name(*thread);
            refresh_ready(*thread);
        }
    array_each(sink, &sinks)
        sink_process(*sink, process, whole || is_older || process->changed);
    write_memory(process, now_ns, whole || is_older || process->is_ended);
    process->has_running_timers = timers_write(process);
    write_threads(process);
    process_sweep_threads(process);
    process->changed = process->is_active = false;
}

static void note_refusals(void)
{
    static bool noted_threads, noted_modules, noted_timers;
    int failure = atomic_load(&recording.arena->timer_failure);
    if (!noted_timers && (noted_timers = failure))
        note_text(NULL, "some threads were not sampled: the kernel refused them a timer (%s)",
                  failure == EAGAIN ? "raise `ulimit -i`" : strerror(failure));
    if (!noted_threads && (noted_threads = atomic_load(&recording.arena->refusals)))
        note_text(NULL,
                  "some threads or processes were not profiled: shared memory or address space was short");
    if (!noted_modules && (noted_modules = atomic_load(&recording.arena->modules_refused)))
        note_text(NULL,
                  "some code has no names: the run had more programs and libraries than can be recorded");
}

void slice_close(bool whole)
{
    uint64_t now_ns = recording_now();
    array_each(sink, &sinks) {
        (*sink)->slice = (struct record_slice){ recording.slice_start_ns, now_ns };
        (*sink)->has_slice = false;
    }
    note_refusals();
    size_t kept = 0;
    array_each(process, &processes) {
        wall_settle(*process, whole);
        locks_settle(*process);
        mappings_settle(*process);
        write_process(*process, now_ns, whole);
        if ((*process)->is_ended)
            process_destroy(*process);
        else
            processes.items[kept++] = *process;
    }
    processes.count = kept;
    recording.slice_start_ns = now_ns;
    array_each(sink, &sinks)
        (*sink)->is_paused = !recording.arena->modes;
}
