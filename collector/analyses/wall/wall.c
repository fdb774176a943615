/* wall.c: each thread's elapsed time. The scheduler's counts say how much of it the thread was running or
 * ready to run, and that is shared among its CPU samples. The rest it was blocked, and looks from outside say
 * where, and in which single waits. */
#include "collector/events/stage.h"
#include "collector/store/moments.h"

#include <sys/param.h>

enum { CREDIBLE_LOOKS = 16, LONGEST_RESIDUE_NS = 100 * MILLISECOND };

/* All the time up to `looked_ns` has been charged, or is in `owed_ns`, `unplaced_ns` or `residue_ns`. */
struct elapsed {
    bool is_followed, is_hidden;
    uint64_t looked_ns;
    int64_t gap_ns;       /* Between the latest two looks, while it was not idle. */
    uint32_t call;        /* The cell of the call that it has not left since the last look, or 0. */
    struct one_wait wait; /* In that call. It owns its path. */
    uint32_t turns;       /* On a CPU, since a call was last found. */

    ARRAY(struct cpu_charge) charges; /* In this slice. */
    int64_t cpu_ns;                   /* Their sum. */
    uint32_t last_sample;

    int64_t owed_ns;           /* Running or ready to run: for its samples. */
    int64_t unplaced_ns;       /* Blocked in a call not yet found, or not yet in the kernel's counts. */
    int64_t residue_ns;        /* What a hurried thread's calls have been charged too little, or too much, */
    uint64_t residue_since_ns; /* since then. */
};

extern const struct stage wall_analysis;
STAGE_STATE(wall_analysis, thread, struct elapsed, elapsed_of)

static uint32_t unseen_call(struct thread *thread)
{
    return cell_at(thread, stack_add_marker(0, MARKER_BLOCKED));
}

static void charge_call(struct elapsed *elapsed, uint32_t call, int64_t ns)
{
    if (ns <= 0)
        return;
    struct cell *cell = cell_touch(call);
    cell->values[COLUMN_WALL] += ns;
    cell->values[COLUMN_BLOCKED] += ns;
    elapsed->unplaced_ns -= ns;
}

/* Charges the call that the thread is in, or has just left. */
static void prolong_wait(struct elapsed *elapsed, int64_t ns)
{
    struct one_wait *wait = &elapsed->wait;
    if (ns <= 0)
        return;
    charge_call(elapsed, elapsed->call, ns);
    if (cells.items[elapsed->call].thread->process->modes & MODE_WALL)
        moment_add(elapsed->call, COLUMN_BLOCKED, wait->start_ns + wait->length_ns, ns);
    wait->length_ns += ns;
}

static void send_wait(const struct elapsed *elapsed, uint32_t flags, int64_t doubt_ns)
{
    struct one_wait wait = elapsed->wait;
    wait.cell = elapsed->call;
    wait.flags = flags | (wait.ender ? WAIT_HELD : 0);
    wait.doubt_ns = doubt_ns;
    if (wait.cell && wait.length_ns)
        STAGES(on_wait, &wait);
}

/* Among calls that mostly go unseen, one that took the time around it would gain from its neighbours by being
 * long. So each look is a sample, and stands for half the gap on either side. */
static bool is_sampled(const struct elapsed *elapsed, const struct look *look, int64_t passed_ns)
{
    int64_t usual_ns = MAX(elapsed->gap_ns, (int64_t)recording.shared.period_ns);
    return look->is_hurried && passed_ns <= 4 * usual_ns && elapsed->residue_ns > -4 * usual_ns;
}

/* For time that belongs to calls like the one that has been found, but before it. */
static void charge_earlier(struct elapsed *elapsed, uint64_t start_ns, int64_t ns, uint32_t count)
{
    elapsed->wait.start_ns = start_ns;
    elapsed->wait.count = count;
    prolong_wait(elapsed, ns);
    send_wait(elapsed, 0, 0);
    elapsed->wait.length_ns = 0;
}

/* The residue is mostly the wait for a CPU after each unseen call, of which a short call has as much as a
 * long one. */
static void settle_residue(struct elapsed *elapsed, const struct look *look, int64_t passed_ns)
{
    if (elapsed->residue_ns > 0 && !look->is_waking &&
        elapsed->looked_ns - elapsed->residue_since_ns < LONGEST_RESIDUE_NS)
        return;
    if (elapsed->residue_ns > 0) {
        elapsed->unplaced_ns += elapsed->residue_ns;
        charge_earlier(elapsed, elapsed->looked_ns - MIN((uint64_t)elapsed->residue_ns, elapsed->looked_ns),
                       elapsed->residue_ns,
                       2 + 2 * elapsed->residue_ns / MAX(passed_ns, (int64_t)recording.shared.period_ns));
        elapsed->residue_ns = 0;
    }
    elapsed->residue_since_ns = elapsed->looked_ns;
}

/* Each turn since a call was last found has ended in a wait, unless it was preempted. Until it proves to be a
 * long one, this wait stands for them all. But what cannot have fallen since the last look is the earlier
 * ones'. */
static void begin_wait(struct elapsed *elapsed, const struct look *look, int64_t passed_ns, bool is_sample)
{
    struct one_wait *wait = &elapsed->wait;
    free((char *)wait->awaited.path);
    *wait = (struct one_wait){ .awaited = look->awaited };
    wait->awaited.path = look->awaited.path ? xstrdup(look->awaited.path) : NULL;
    if (is_sample) {
        elapsed->residue_ns += elapsed->unplaced_ns - passed_ns / 2;
        elapsed->unplaced_ns = passed_ns / 2;
    }
    settle_residue(elapsed, look, passed_ns);

    uint64_t all_ns = MIN((uint64_t)MAX(elapsed->unplaced_ns, 0), elapsed->looked_ns);
    uint32_t latest = MAX(look->turns, 1), earlier = elapsed->turns - MIN(latest, elapsed->turns);
    if (earlier && all_ns > (uint64_t)passed_ns) {
        charge_earlier(elapsed, elapsed->looked_ns - all_ns, (int64_t)all_ns - passed_ns, earlier);
        all_ns = passed_ns;
        earlier = 0;
    }
    wait->start_ns = elapsed->looked_ns - all_ns;
    wait->count = earlier + latest;
    elapsed->turns = 0;
}

static void owe(struct elapsed *elapsed, int64_t ns)
{
    elapsed->owed_ns += ns;
    elapsed->unplaced_ns -= ns;
}

static void give_up(struct thread *thread, int64_t ns)
{
    cell_charge_marker(thread, MARKER_UNSAMPLED, COLUMN_WALL, ns);
    elapsed_of(thread)->unplaced_ns -= ns;
}

/* The most that may be unplaced by chance, with looks so far apart. */
static int64_t credible_ns(int64_t gap_ns)
{
    return recording.tick_ns + CREDIBLE_LOOKS * MAX(gap_ns, (int64_t)recording.shared.period_ns);
}

static int64_t pass_time(struct elapsed *elapsed, uint64_t now_ns)
{
    int64_t passed_ns = MAX((int64_t)(now_ns - elapsed->looked_ns), 0);
    elapsed->looked_ns += passed_ns;
    elapsed->unplaced_ns += passed_ns;
    return passed_ns;
}

/* The thread has run since the last look, which was `passed_ns` ago. */
static void leave_call(struct elapsed *elapsed, const struct look *look, int64_t passed_ns)
{
    /* While it runs, the kernel's count lags by up to a tick. */
    if (elapsed->call && is_sampled(elapsed, look, passed_ns))
        prolong_wait(elapsed, passed_ns / 2);
    else if (elapsed->call && look->is_blocked)
        prolong_wait(elapsed, MIN(elapsed->unplaced_ns, passed_ns) / 2);
    else if (elapsed->call)
        prolong_wait(elapsed,
                     MAX(elapsed->unplaced_ns - recording.tick_ns, MIN(elapsed->unplaced_ns, passed_ns / 2)));
    send_wait(elapsed, 0, passed_ns);

    /* Time that no look has explained for long was taken by a hypervisor or by interrupts, unless the
     * collector itself was held up: then nothing is known of it. */
    int64_t usual_ns = MAX(elapsed->gap_ns, (int64_t)recording.shared.period_ns);
    bool was_held_up = passed_ns > CREDIBLE_LOOKS * usual_ns;
    int64_t excess_ns = elapsed->unplaced_ns - credible_ns(was_held_up ? usual_ns : passed_ns);
    if (look->is_blocked || elapsed->call || excess_ns <= 0 || look->lacks_stacks)
        return;
    if (was_held_up)
        give_up(look->thread, excess_ns);
    else
        owe(elapsed, excess_ns);
}

static void take_look(struct elapsed *elapsed, const struct look *look, int64_t passed_ns)
{
    int64_t ready_ns =
        look->is_new ? MIN(look->ready_ns, elapsed->unplaced_ns - look->running_ns) : look->ready_ns;
    owe(elapsed, look->running_ns + MAX(ready_ns, 0));
    if (!look->has_counts && !look->is_blocked)
        owe(elapsed, elapsed->unplaced_ns);
    if (!look->is_still)
        leave_call(elapsed, look, passed_ns);
    bool is_new_call = !look->is_still || !elapsed->call, is_sample = is_sampled(elapsed, look, passed_ns);
    if (is_new_call)
        elapsed->gap_ns = passed_ns;
    elapsed->turns += look->turns;
    /* Found anew each time: the call may have been seen before its label was known. */
    elapsed->call = look->stack ? cell_at(look->thread, look->stack) : 0;
    if (!elapsed->call)
        return;
    if (is_new_call)
        begin_wait(elapsed, look, passed_ns, is_sample);
    else
        elapsed->wait.count = 1;
    prolong_wait(elapsed, elapsed->unplaced_ns);
    elapsed->wait.ender = look->holder;
    elapsed->wait.ender_stack = look->holder_stack;
}

/* Its samples are all that is known. */
static void settle_hidden(struct thread *thread)
{
    struct elapsed *elapsed = elapsed_of(thread);
    owe(elapsed, elapsed->cpu_ns);
    charge_call(elapsed, unseen_call(thread), elapsed->unplaced_ns);
}

static void take_last_look(struct elapsed *elapsed, const struct look *look)
{
    elapsed->owed_ns += elapsed->residue_ns;
    elapsed->residue_ns = 0;
    if (elapsed->is_hidden)
        settle_hidden(look->thread);
    else
        owe(elapsed, MAX(MIN(look->running_ns, elapsed->unplaced_ns), 0));
    if (elapsed->call)
        prolong_wait(elapsed, elapsed->unplaced_ns);
    else if (look->lacks_stacks)
        charge_call(elapsed, unseen_call(look->thread), elapsed->unplaced_ns);
    else
        give_up(look->thread,
                MAX(elapsed->unplaced_ns - (look->is_new ? 0 : credible_ns(elapsed->gap_ns)), 0));
    owe(elapsed, MAX(elapsed->unplaced_ns, -elapsed->owed_ns));
    send_wait(elapsed, look->thread->process->is_ended && !look->thread->end_ns ? WAIT_UNFINISHED : 0,
              elapsed->gap_ns);
    elapsed->is_followed = false;
    elapsed->call = elapsed->unplaced_ns = 0;
}

static void on_look(const struct look *look)
{
    struct elapsed *elapsed = elapsed_of(look->thread);
    if (look->kind == LOOK_FIRST) {
        elapsed->is_followed = true;
        elapsed->is_hidden = look->is_hidden;
        elapsed->looked_ns = look->time_ns;
    } else if (look->kind == LOOK_NEXT) {
        take_look(elapsed, look, pass_time(elapsed, look->time_ns));
    } else {
        pass_time(elapsed, look->time_ns);
        take_last_look(elapsed, look);
    }
}

static void on_cpu_charge(const struct cpu_charge *charge)
{
    struct elapsed *elapsed = elapsed_of_if_any(charge->thread);
    if (!elapsed || !(elapsed->is_followed || elapsed->owed_ns))
        return;
    array_push(&elapsed->charges, *charge);
    elapsed->cpu_ns = recording_clamp(elapsed->cpu_ns + charge->ns);
    if (cells.items[charge->cell].values[COLUMN_SAMPLES])
        elapsed->last_sample = charge->cell;
}

/* Shares what is owed among this slice's samples. `whole`: even if there are none. */
static void pay(struct thread *thread, bool whole)
{
    struct elapsed *elapsed = elapsed_of(thread);
    double factor = elapsed->cpu_ns ? (double)elapsed->owed_ns / (double)elapsed->cpu_ns : 0;
    array_each(charge, &elapsed->charges) {
        int64_t share_ns = MIN((int64_t)(factor * (double)charge->ns), elapsed->owed_ns);
        cell_touch(charge->cell)->values[COLUMN_WALL] += share_ns;
        elapsed->owed_ns -= share_ns;
    }
    elapsed->charges.count = elapsed->cpu_ns = 0;
    if (elapsed->owed_ns <= 0 || (!elapsed->last_sample && !whole))
        return;
    cell_touch(elapsed->last_sample ?: cell_of_marker(thread, MARKER_UNSAMPLED))->values[COLUMN_WALL] +=
        elapsed->owed_ns;
    elapsed->owed_ns = 0;
}

/* For time in which no thread was being followed. */
static void charge_unfollowed(struct process *process, enum marker marker, int64_t ns)
{
    if (recording.settings.modes & MODE_WALL && !recording.was_paused && ns > 0)
        cell_charge_marker(process_rest(process), marker, COLUMN_WALL, ns);
}

static void on_thread_start(struct thread *thread)
{
    struct process *process = thread->process;
    if (process->threads_started == 1) /* The kernel and the loader came before it. */
        charge_unfollowed(process, process->is_attached ? MARKER_UNSAMPLED : MARKER_LOADING,
                          (int64_t)(process->joined_ns - process->start_ns));
}

static void end_slice(struct process *process, const struct slice *slice)
{
    array_each(thread, &process->threads) {
        struct elapsed *elapsed = elapsed_of_if_any(*thread);
        if (!elapsed)
            continue;
        if (elapsed->is_followed && elapsed->is_hidden) {
            pass_time(elapsed, slice->end_ns);
            settle_hidden(*thread);
        }
        if (slice->is_whole)
            send_wait(elapsed, WAIT_UNFINISHED, 0);
        pay(*thread, slice->is_whole || !elapsed->is_followed);
        elapsed->last_sample = elapsed->is_followed ? elapsed->last_sample : 0;
    }
}

static void keep(struct process *process)
{
    array_each(thread, &process->threads)
        if (elapsed_of_if_any(*thread)) {
            cell_keep(elapsed_of(*thread)->call);
            cell_keep(elapsed_of(*thread)->last_sample);
            stack_keep(elapsed_of(*thread)->wait.ender_stack);
        }
}

static void free_thread(struct thread *thread)
{
    if (!elapsed_of_if_any(thread))
        return;
    array_free(&elapsed_of(thread)->charges);
    free((char *)elapsed_of(thread)->wait.awaited.path);
}

const struct stage wall_analysis = {
    .on_thread_start = on_thread_start,
    .on_cpu_charge = on_cpu_charge,
    .on_children_time = charge_unfollowed,
    .on_look = on_look,
    .end_slice = end_slice,
    .keep = keep,
    .free_thread = free_thread,
};
