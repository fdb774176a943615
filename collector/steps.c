#include "collector/steps.h"

#include "collector/events/stage.h"
#include "collector/output/rotation.h"
#include "collector/output/slice.h"
#include "collector/prune.h"
#include "collector/system/proc.h"

#include <sys/param.h>

#define SHORTEST_SLICE_NS (10 * MILLISECOND)
#define LONGEST_SLICE_NS (500 * MILLISECOND)
#define IDLE_REFRESH_NS SECOND

/* To refresh a thread takes tens of microseconds. In a crowd it is done the more seldom, by so much for each.
 */
enum { CROWD = 64, REFRESH_GAP_NS = MILLISECOND / 2 };

/* Calls the function in each stage that has it, and gives whether any said yes. */
#define ANY_STAGE(function)                                              \
    ({                                                                   \
        bool any = false;                                                \
        for (const struct stage *const *stage = stages; *stage; stage++) \
            any |= (*stage)->function && (*stage)->function();           \
        any;                                                             \
    })

bool step_poll(void)
{
    STAGES(begin_poll);
    recording.is_behind = ANY_STAGE(poll);
    STAGES(end_poll);
    return recording.is_behind;
}

void step_sleep(int64_t limit_ns)
{
    for (const struct stage *const *stage = stages; *stage; stage++) {
        int64_t longest_ns = (*stage)->longest_sleep_ns ? (*stage)->longest_sleep_ns() : INT64_MAX;
        limit_ns = MIN(limit_ns, longest_ns);
    }
    uint64_t end_ns = recording_now() + MAX(limit_ns, 0);
    for (uint64_t until_ns = 0; until_ns != end_ns;) {
        until_ns = end_ns;
        for (const struct stage *const *stage = stages; *stage; stage++) {
            uint64_t due_ns = (*stage)->wake ? (*stage)->wake() : UINT64_MAX;
            until_ns = MIN(until_ns, due_ns);
        }
        if (recording_sleep((int64_t)(until_ns - recording_now())))
            return;
    }
}

uint64_t step_slice_due_ns(void)
{
    int64_t length_ns = (int64_t)recording.slice_start_ns / 12;
    return recording.slice_start_ns + MIN(MAX(length_ns, SHORTEST_SLICE_NS), LONGEST_SLICE_NS);
}

static void close_slice_of(struct process *process, uint64_t now_ns, bool whole)
{
    bool is_due = whole || process->is_active || process->changed || process->dirty_threads.count ||
                  now_ns - process->refreshed_ns > IDLE_REFRESH_NS;
    if (is_due) {
        STAGES(refresh, process);
        process->refreshed_ns = now_ns;
    }
    if (!process_is_listed(process))
        return;
    uint64_t age_ns = now_ns - process->start_ns;
    bool is_older = is_due && age_ns > 2 * process->written_age_ns + SECOND;
    uint64_t fresh_ns =
        whole || process->dirty_threads.count < CROWD ? 0 : process->dirty_threads.count * REFRESH_GAP_NS;
    uint64_t fresh_since_ns = now_ns - MIN(fresh_ns, now_ns);
    process->written_age_ns = is_older ? age_ns : process->written_age_ns;
    array_each(thread, &process->dirty_threads)
        thread_refresh(*thread, fresh_since_ns);
    size_t records_before = records.pending.count;
    STAGES(end_slice, process, &(struct slice){ now_ns, whole, whole || is_older || process->is_ended });
    if (!is_due && !process->dirty_threads.count && records.pending.count == records_before)
        return;
    array_each(thread, &process->dirty_threads)
        thread_refresh(*thread, fresh_since_ns);
    slice_write(process, whole || is_older);
    prune_threads(process);
    process->is_active = false;
}

void step_close_slice(bool whole)
{
    uint64_t now_ns = recording_now();
    slice_begin(now_ns);
    size_t kept = 0;
    array_each(process, &processes) {
        close_slice_of(*process, now_ns, whole);
        if ((*process)->is_ended)
            prune_process(*process);
        else
            processes.items[kept++] = *process;
    }
    processes.count = kept;
    recording.slice_start_ns = now_ns;
    slice_end();
}

void step_rotate(void)
{
    if (!rotation_begin_file())
        return;
    array_each(item, &processes) {
        struct process *process = *item;
        /* The kernel's own peak cannot start again, so from now on it counts only if it grows. */
        uint64_t highest = proc_peak_resident_bytes(process->pid);
        highest = MAX(highest, process->base.peak_resident_bytes);
        process->base = process->usage;
        process->base.peak_resident_bytes = highest;
        process->peak_resident_bytes = process->resident_bytes;
        process->ready_ns = process->ready_ns != 0;
        process->written_age_ns = process->throttled_ns = 0;
        process->changed = true;
        STAGES(begin_file, process);
    }
    prune_stacks();
    rotation_introduce();
}

bool step_has_last_word(void)
{
    return ANY_STAGE(has_last_word);
}

void step_finish(void)
{
    static bool is_done;
    if (!is_done)
        STAGES(finish);
    is_done = true;
}
