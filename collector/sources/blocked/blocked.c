/* blocked.c: the source that looks at threads from outside, and decides when to look at which. */
#include "collector/sources/blocked/look.h"

#include <sys/param.h>

enum {
    WAKING_NS = 20000,
    REST_FACTOR = 10, /* A round is followed by a rest so many times as long as it should have taken. */

    /* The longer a thread has been blocked, the more seldom it is looked at, down to a rate that depends on
     * how many threads there are. */
    IDLE_SHARE_UNIT = 2048, /* The gap is a share of its idle time: one unit for each thread. */
    LEAST_IDLE_SHARE = 32,
    IDLE_GAP_NS = 4 * MILLISECOND,
    IDLE_GAP_PER_THREAD_NS = 200000,
};

struct appointment {
    uint64_t due_ns;
    struct watched *watched;
};

static ARRAY(struct appointment) schedule;
static uint64_t next_round_ns;

static uint64_t look_round(void)
{
    uint64_t now_ns = recording_now(), first_due_ns = UINT64_MAX;
    if (!schedule.count || now_ns < next_round_ns)
        return schedule.count ? next_round_ns : UINT64_MAX;
    int64_t idle_gap_ns = MAX(IDLE_GAP_NS, (int64_t)schedule.count * IDLE_GAP_PER_THREAD_NS);
    int64_t share = MIN(MAX(LEAST_IDLE_SHARE, (int64_t)schedule.count), IDLE_SHARE_UNIT), cost_ns = WAKING_NS;
    array_each(entry, &schedule) {
        if (entry->due_ns <= now_ns) {
            struct watched *watched = entry->watched;
            uint64_t time_ns = recording_now();
            cost_ns += look_again(watched, time_ns);
            int64_t gap_ns =
                MIN((int64_t)(time_ns - watched->still_since_ns) / IDLE_SHARE_UNIT * share, idle_gap_ns);
            entry->due_ns = watched->gone_ns || watched->is_hidden ? UINT64_MAX : now_ns + gap_ns;
        }
        first_due_ns = MIN(entry->due_ns, first_due_ns);
    }
    /* At random, so as not to fall in step with the program. */
    int64_t rest_ns = MAX((int64_t)recording.shared.period_ns, cost_ns * REST_FACTOR);
    next_round_ns = now_ns + rest_ns / 2 + rest_ns * (random() % 1024) / 1024;
    return next_round_ns = MAX(first_due_ns, next_round_ns);
}

static void begin(struct thread *thread, uint64_t since_ns)
{
    look_first(thread, since_ns);
    watched_thread(thread)->index = schedule.count;
    array_push(&schedule, (struct appointment){ 0, watched_thread(thread) });
    next_round_ns = MIN(next_round_ns, since_ns + MILLISECOND);
}

/* NULL unless it is being looked at. */
static struct watched *find(struct thread *thread)
{
    struct watched *watched = watched_thread_if_any(thread);
    return watched && watched->thread ? watched : NULL;
}

static void end(struct watched *watched, uint64_t end_ns, int64_t cpu_ns)
{
    schedule.items[watched->index] = schedule.items[--schedule.count];
    schedule.items[watched->index].watched->index = watched->index;
    look_last(watched, end_ns, cpu_ns);
}

static void on_thread_start(struct thread *thread)
{
    if (thread->process->modes & MODES_WAITS)
        begin(thread, thread->start_ns);
}

static void on_thread_end(struct thread *thread, int64_t cpu_ns)
{
    struct watched *watched = find(thread);
    if (watched)
        end(watched, MIN(thread->end_ns, watched->gone_ns ?: UINT64_MAX), cpu_ns);
}

static void on_modes(struct process *process)
{
    bool is_wanted = process->modes & MODES_WAITS && process->shared && !process->is_ended;
    if (!is_wanted && !watched_process_if_any(process))
        return;
    array_each(thread, &process->threads) {
        struct watched *watched = find(*thread);
        if (watched && !is_wanted)
            end(watched, watched->gone_ns ?: process->is_ended ? process->end_ns : recording_now(), 0);
        else if (!watched && is_wanted && (*thread)->tid && !(*thread)->end_ns && !(*thread)->has_left)
            begin(*thread, recording_now());
    }
}

static void on_process_end(struct process *process, const struct process_end *unused)
{
    (void)unused;
    on_modes(process);
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (!(process->modes & MODES_WAITS))
        return;
    array_each(thread, &process->threads) {
        struct watched *watched = find(*thread);
        if (watched && (*thread)->has_left) {
            end(watched, 0, 0);
        } else if (watched) {
            look_for_holder(watched);
            if (slice->is_whole)
                look_again(watched, recording_now());
        }
    }
}

static void keep(struct process *process)
{
    array_each(thread, &process->threads)
        if (find(*thread)) {
            stack_keep(find(*thread)->stack);
            stack_keep(find(*thread)->last_stack);
            stack_keep(find(*thread)->holder_stack);
        }
}

/* A look has to know which timer the thread is in. */
static int64_t longest_sleep_ns(void)
{
    return recording.modes & MODE_WALL && recording.modes & MODE_TIMERS ? MILLISECOND : INT64_MAX;
}

const struct stage blocked_source = {
    .longest_sleep_ns = longest_sleep_ns,
    .wake = look_round,
    .on_process_end = on_process_end,
    .on_modes = on_modes,
    .on_thread_start = on_thread_start,
    .on_thread_end = on_thread_end,
    .end_slice = end_slice,
    .keep = keep,
};
