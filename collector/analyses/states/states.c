/* states.c: how long each thread ran and waited for a CPU, by the scheduler's counts, and what there is to
 * say about why it waited. */
#include "collector/events/stage.h"
#include "collector/store/records.h"
#include "collector/system/cgroup.h"
#include "common/protocol/filter.h"

#include <sys/param.h>

#define NOTABLE_NS (10 * MILLISECOND)    /* Of waiting for a CPU. */
#define LEAST_AGE_NS (100 * MILLISECOND) /* A cgroup's usual period. */

struct states {
    int64_t running_ns, ready_ns; /* What has been written, since its start. */
    int64_t asked_ns;             /* `ready_ns` when its CPUs were last asked for. */
    uint64_t counted_ns;          /* The reading that was taken in last, */
    double ready_ratio;           /* and the wait for each unit of running since the one before. */
    int64_t uncounted_ns;         /* CPU time that has been charged since. */
    int64_t last_cpu_ns;          /* Its CPU clock at its end, or 0. */
    bool is_settled;
};

struct throttle {
    struct cpu_limit limit;
    uint64_t periods;
    bool was_sought;
};

extern const struct stage states_analysis;
STAGE_STATE(states_analysis, thread, struct states, states_of)
STAGE_STATE(states_analysis, process, struct throttle, throttle_of)

static void on_cpu_charge(const struct cpu_charge *charge)
{
    struct states *states = states_of_if_any(charge->thread);
    if (states)
        states->uncounted_ns = recording_clamp(states->uncounted_ns + charge->ns);
}

static void on_thread_end(struct thread *thread, int64_t cpu_ns)
{
    if (thread->counted_ns)
        states_of(thread)->last_cpu_ns = cpu_ns;
}

static void note_cpus(struct thread *thread)
{
    struct states *states = states_of(thread);
    cpu_set_t cpus;
    if (states->ready_ns < 2 * states->asked_ns + NOTABLE_NS || thread->end_ns || thread->process->is_ended)
        return;
    states->asked_ns = states->ready_ns;
    if (filter_spares(SYS_sched_getaffinity) &&
        sched_getaffinity((pid_t)thread->tid, sizeof cpus, &cpus) == 0)
        CPU_OR(&thread->process->cpus, &thread->process->cpus, &cpus);
}

/* Takes totals up to a time. */
static void advance(struct thread *thread, int64_t running_ns, int64_t ready_ns, uint64_t time_ns)
{
    struct states *states = states_of(thread);
    int64_t life_ns = MAX((int64_t)(time_ns - thread->start_ns), 0);
    running_ns = MAX(MIN(running_ns, life_ns), states->running_ns);
    ready_ns = MAX(MIN(ready_ns, life_ns - running_ns), states->ready_ns);
    states->running_ns = running_ns;
    states->ready_ns = ready_ns;
}

static void take_counts(struct thread *thread)
{
    struct states *states = states_of(thread), before = *states;
    /* After an exec the counts include the earlier program's, which is taken to have waited as much. */
    if (!states->counted_ns && !thread->start_ready_ns && thread->running_ns > 0)
        thread->start_ready_ns = (int64_t)((double)thread->ready_ns *
                                           MIN((double)thread->start_cpu_ns / (double)thread->running_ns, 1));
    advance(thread, thread->running_ns - thread->start_cpu_ns, thread->ready_ns - thread->start_ready_ns,
            thread->counted_ns);
    if (states->running_ns > before.running_ns)
        states->ready_ratio =
            (double)(states->ready_ns - before.ready_ns) / (double)(states->running_ns - before.running_ns);
    states->counted_ns = thread->counted_ns;
    states->uncounted_ns = 0;
    note_cpus(thread);
}

/* The counts go with the thread. After the last reading it is taken to have waited as much as just before. */
static void settle(struct thread *thread)
{
    struct states *states = states_of(thread);
    int64_t tail_ns = states->last_cpu_ns ? states->last_cpu_ns - thread->start_cpu_ns - states->running_ns
                                          : states->uncounted_ns;
    double ready_ns = (double)states->ready_ns + states->ready_ratio * (double)MAX(tail_ns, 0);
    advance(thread, states->running_ns + tail_ns, (int64_t)MIN(ready_ns, 1e18),
            thread->end_ns ?: thread->process->end_ns);
    states->is_settled = true;
}

static void write_thread(struct thread *thread)
{
    struct process *process = thread->process;
    struct states *states = states_of(thread), before = *states;
    if (states->counted_ns != thread->counted_ns)
        take_counts(thread);
    if (thread->end_ns || process->is_ended)
        settle(thread);
    process->ready_ns = (process->ready_ns ?: 1) + states->ready_ns - before.ready_ns;
    struct record_states record = { 0, states->running_ns / 1000 - before.running_ns / 1000,
                                    states->ready_ns / 1000 - before.ready_ns / 1000 };
    if (record.running_us || record.ready_us)
        record_add(
            (struct pending){ { RECORD_STATES, .states = record }, .thread = thread, .modes = UINT32_MAX });
}

/* A process may be moved to another group, most likely early in its life. */
static void watch_throttle(struct process *process, const struct slice *slice)
{
    if (process->is_ended || !process->is_active || slice->end_ns - process->start_ns < LEAST_AGE_NS)
        return;
    struct throttle *throttle = throttle_of(process);
    uint64_t periods = throttle->limit.stat_path ? cgroup_throttled_periods(&throttle->limit) : 0;
    if (periods > throttle->periods)
        process->throttled_ns += (periods - throttle->periods) * throttle->limit.period_us * 1000;
    if (!throttle->was_sought || slice->is_aged) {
        free(throttle->limit.stat_path);
        throttle->limit = cgroup_cpu_limit(process->pid);
        throttle->was_sought = true;
        periods = throttle->limit.stat_path ? cgroup_throttled_periods(&throttle->limit) : 0;
    }
    if (throttle->limit.stat_path)
        process->cpu_limit = MIN(1000 * throttle->limit.quota_us / throttle->limit.period_us, UINT32_MAX);
    throttle->periods = periods;
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (!process->is_active && !process->dirty_threads.count && !slice->is_aged)
        return;
    array_each(thread, &process->threads)
        if ((*thread)->counted_ns && !states_of(*thread)->is_settled)
            write_thread(*thread);
    watch_throttle(process, slice);
}

static void free_process(struct process *process)
{
    if (throttle_of_if_any(process))
        free(throttle_of(process)->limit.stat_path);
}

const struct stage states_analysis = {
    .on_cpu_charge = on_cpu_charge,
    .on_thread_end = on_thread_end,
    .end_slice = end_slice,
    .free_process = free_process,
};
