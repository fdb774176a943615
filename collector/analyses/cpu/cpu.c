/* cpu.c: charges the samples, holds them against the kernel's exact CPU clocks, and shows the difference as
 * [unsampled]. */
#include "collector/events/stage.h"
#include "collector/store/cells.h"
#include "collector/store/moments.h"
#include "collector/store/records.h"

#include <sys/param.h>

/* CPU time of a pid since its fork. An exec passes it on to the next program. */
struct account {
    int64_t settled_ns;          /* Of the process's own clock. */
    int64_t advance_ns;          /* The part of that which was charged before its threads were settled. */
    int64_t settled_children_ns; /* Of its waited-for children's time. */
    int64_t exit_allowance_ns;   /* How long its profiled children may have taken to exit. */
    int64_t loading_ns;          /* What the kernel and the loader took before the program joined. */
    size_t running_threads;
    bool has_unprofiled_child, has_lost_samples;
    struct scope_event scope;
    int64_t scope_ns; /* What has been charged for it. */
};

extern const struct stage cpu_analysis;
STAGE_STATE(cpu_analysis, process, struct account, account_of)
STAGE_STATE(cpu_analysis, thread, int64_t, sampled_ns_of)

/* A life shorter than a few ticks is sampled too much or too little by chance, and over many lives that
 * cancels. So small differences gather here. Above zero it is unsampled time; below, later first ticks pay it
 * off. */
static int64_t balance_ns;

static bool is_kept(void)
{
    return recording.settings.modes & MODES_SAMPLED && !recording.was_paused;
}

static bool is_small(int64_t ns)
{
    return ns <= 3 * recording.tick_ns;
}

static struct cell *charge(struct thread *thread, uint32_t cell, int64_t ns)
{
    struct account *account = account_of(thread->process);
    if (account->scope.modes & MODE_TIME || account->scope.tid == thread->tid)
        account->scope_ns = recording_clamp(account->scope_ns + ns);
    cell_touch(cell)->values[COLUMN_TIME] += ns;
    return &cells.items[cell];
}

static void charge_marker(struct thread *thread, enum marker marker, int64_t ns)
{
    uint32_t cell = cell_of_marker(thread, marker);
    charge(thread, cell, ns);
    STAGES(on_cpu_charge, &(struct cpu_charge){ thread, cell, ns });
}

/* A live report or a rotation shows what is missing so far as unsampled. Returns how much of `ns`, which has
 * turned up since, was shown in that way. */
static int64_t repay_advance(struct account *account, int64_t ns)
{
    int64_t repaid_ns = MIN(MAX(ns, 0), account->advance_ns);
    account->advance_ns -= repaid_ns;
    return repaid_ns;
}

/* Loading is never sampled, so it is no matter of chance, and belongs to the program that was loaded. A
 * little of the first program's would be a row in every profile. */
static void on_process_start(struct process *process, struct process *before_exec)
{
    struct account *account = account_of(process);
    if (before_exec)
        *account = *account_of(before_exec);
    else
        *account = (struct account){ .settled_ns = (int64_t)process->base.cpu_ns,
                                     .settled_children_ns = (int64_t)process->usage.children_ns,
                                     .has_unprofiled_child = account->has_unprofiled_child };
    account->running_threads = account->scope.modes = 0;
    int64_t loading_ns = (int64_t)process->usage.cpu_ns - account->settled_ns;
    bool is_loaded = process->is_attached ? !process->is_root && loading_ns > MILLISECOND / 2
                                          : loading_ns > (process->is_root ? recording.tick_ns : 0);
    account->loading_ns = is_kept() && is_loaded ? loading_ns : 0;
    account->settled_ns += account->loading_ns;
}

static void on_thread_start(struct thread *thread)
{
    account_of(thread->process)->running_threads++;
}

static void on_sample(const struct sample *sample)
{
    struct thread *thread = sample->thread;
    struct account *account = account_of(thread->process);
    int64_t ns = sample->weight_ns;
    *sampled_ns_of(thread) += ns;
    ns -= repay_advance(account, ns - 3 * recording.tick_ns - (int64_t)recording.shared.period_ns);
    account->settled_ns += ns;
    int64_t cut_ns = sample->is_first ? MIN(MAX(-balance_ns - recording.tick_ns, 0), ns / 2) : 0;
    balance_ns += cut_ns;
    uint32_t cell = cell_at(thread, sample->stack);
    charge(thread, cell, ns - cut_ns)->values[COLUMN_SAMPLES] += !sample->is_kernel;
    if (sample->time_ns)
        moment_add(cell, COLUMN_TIME, sample->time_ns, sample->weight_ns);
    STAGES(on_cpu_charge, &(struct cpu_charge){ thread, cell, ns - cut_ns });
    if (observer)
        observer(RINGPROF_EVENT_SAMPLE, thread, sample->stack, 0, 0, sample->weight_ns);
}

static void on_loss(struct process *process, const struct loss *loss)
{
    if (!loss->time_ns)
        return;
    account_of(process)->has_lost_samples = true;
    account_of(process)->settled_ns += (int64_t)loss->time_ns;
    charge_marker(process_rest(process), MARKER_LOST, (int64_t)loss->time_ns);
}

/* Whether the time is enough to be shown by itself. Otherwise it goes to the balance. */
static bool is_shown(int64_t missing_ns)
{
    if (is_kept() && is_small(missing_ns) && is_small(-missing_ns))
        balance_ns += missing_ns;
    return is_kept() && !is_small(missing_ns);
}

static void on_thread_end(struct thread *thread, int64_t cpu_ns)
{
    struct account *account = account_of(thread->process);
    account->running_threads -= account->running_threads > 0;
    /* Lost samples are counted by process, so then the whole process is settled at once. */
    if (account->has_lost_samples)
        return;
    int64_t missing_ns = cpu_ns - thread->start_cpu_ns - *sampled_ns_of(thread);
    *sampled_ns_of(thread) += missing_ns;
    missing_ns -= repay_advance(account, missing_ns);
    account->settled_ns += missing_ns;
    if (is_shown(missing_ns))
        charge_marker(thread, MARKER_UNSAMPLED, missing_ns);
}

static void charge_rest(struct process *process, enum marker marker, int64_t ns)
{
    struct thread *rest = process_rest(process);
    charge(rest, cell_of_marker(rest, marker), ns);
}

static void settle_own(struct process *process)
{
    struct account *account = account_of(process);
    if (account->loading_ns)
        charge_rest(process, process->is_attached ? MARKER_UNSAMPLED : MARKER_LOADING, account->loading_ns);
    account->loading_ns = 0;
    int64_t missing_ns = (int64_t)process->usage.cpu_ns - account->settled_ns;
    /* A running thread's next sample covers the time since its last. */
    if (!process->is_ended)
        missing_ns -=
            (int64_t)account->running_threads * 2 * (recording.tick_ns + (int64_t)recording.shared.period_ns);
    if (!process->is_ended && is_small(missing_ns))
        return;
    account->settled_ns += missing_ns;
    account->advance_ns = process->is_ended || !is_kept() ? 0 : account->advance_ns + missing_ns;
    if (is_shown(missing_ns))
        charge_marker(process_rest(process), MARKER_UNSAMPLED, missing_ns);
}

static void settle_children(struct process *process)
{
    struct account *account = account_of(process);
    int64_t total_ns = (int64_t)process->usage.children_ns,
            missing_ns = total_ns - account->settled_children_ns;
    if (missing_ns <= 0)
        return;
    account->settled_children_ns = total_ns;
    bool is_unseen = account->has_unprofiled_child || !recording.settings.children ||
                     !is_small(missing_ns - account->exit_allowance_ns - total_ns / 20);
    if (is_unseen && missing_ns >= MILLISECOND)
        note_count(process, NOTE_UNSEEN_TIME, missing_ns);
    if (!recording.settings.children)
        return;
    enum marker marker = is_unseen || process->is_attached ? MARKER_UNSAMPLED : MARKER_EXIT;
    if (marker == MARKER_EXIT ? is_kept() : is_shown(missing_ns))
        charge_rest(process, marker, missing_ns);
    STAGES(on_children_time, process, marker, missing_ns);
}

/* An exit comes after the last report, and has to give back every page and thread. */
static int64_t longest_exit_ns(struct process *process)
{
    enum { NS_PER_KIB = 500, NS_PER_THREAD = 100000 };
    uint64_t kib = MAX(process->peak_resident_bytes, process->base.peak_resident_bytes) >> 10;
    return MILLISECOND +
           (int64_t)(kib * NS_PER_KIB + (account_of(process)->running_threads + 1) * NS_PER_THREAD);
}

/* Children end before their parents: their time is taken off what those waited for. */
static void on_process_end(struct process *process, const struct process_end *end)
{
    struct account *account = account_of(process);
    struct shared_usage *usage = &process->usage;
    struct process *parent = process_find(process->parent_pid);
    /* Its usage is then from our latest look, or rounded down, and the parent would be charged for the rest.
     */
    if (end->is_unannounced) {
        usage->cpu_ns = MAX((int64_t)usage->cpu_ns, recording_clamp(account->settled_ns));
        usage->children_ns = MAX((int64_t)usage->children_ns, recording_clamp(account->settled_children_ns));
    }
    if (parent && end->is_unprofiled)
        account_of(parent)->has_unprofiled_child = true;
    if (!process_is_listed(process))
        return;
    if (process->is_root && end->unprofiled_ns - account->settled_children_ns >= MILLISECOND) {
        account->has_unprofiled_child = true;
        usage->children_ns = end->unprofiled_ns;
    }
    if (!process->has_joined)
        account->settled_ns = (int64_t)usage->cpu_ns;
    settle_own(process);
    if (process->is_dead)
        settle_children(process);
    if (process->is_dead && parent) {
        struct account *parents = account_of(parent);
        parents->settled_children_ns += (int64_t)(usage->cpu_ns + usage->children_ns);
        parents->exit_allowance_ns = recording_clamp(parents->exit_allowance_ns + longest_exit_ns(process));
        parent->had_children = true;
    }
}

/* A scope shows what its samples miss, such as the time of a thread that blocks our signals. */
static void on_scope(struct process *process, const struct scope_event *scope)
{
    struct account *account = account_of(process);
    int64_t missing_ns = scope->used_ns - account->scope_ns;
    int64_t slack_ns = 3 * (recording.tick_ns + (int64_t)recording.shared.period_ns) + scope->used_ns / 20;
    array_each(thread, &process->threads)
        if ((*thread)->tid == account->scope.tid && !(*thread)->has_left &&
            account->scope.modes & MODES_CPU && missing_ns > slack_ns) {
            charge_marker(*thread, MARKER_UNSAMPLED, missing_ns);
            account->settled_ns += missing_ns;
            account->advance_ns += is_kept() ? missing_ns : 0;
        }
    account->scope = *scope;
    account->scope_ns = 0;
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (slice->is_whole && process->has_joined && !process->is_ended)
        settle_own(process);
    if (slice->is_whole && process->is_attached && !process->is_ended && recording.is_over)
        settle_children(process);
    /* Less than a tick is below what sampling can see. */
    if (slice->is_whole && process->is_root && process->ending != ENDING_EXEC &&
        balance_ns >= recording.tick_ns) {
        charge_rest(process, MARKER_UNSAMPLED, balance_ns);
        balance_ns = 0;
    }
}

const struct stage cpu_analysis = {
    .on_process_start = on_process_start,
    .on_process_end = on_process_end,
    .on_scope = on_scope,
    .on_thread_start = on_thread_start,
    .on_thread_end = on_thread_end,
    .on_sample = on_sample,
    .on_loss = on_loss,
    .end_slice = end_slice,
};
