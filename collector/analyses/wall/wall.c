/* wall.c: each thread's elapsed time. The scheduler's counts say how much of it the thread was running or
 * ready to run, and that is shared among its CPU samples. The rest it was blocked, and looks from outside say
 * where. */
#include "collector/events/stage.h"
#include "collector/store/cells.h"

#include <sys/param.h>

enum { CREDIBLE_LOOKS = 16 };

/* All the time up to `looked_ns` has been charged, or is in `owed_ns` or `unplaced_ns`. */
struct elapsed {
    bool is_followed, is_hidden;
    uint64_t looked_ns;
    int64_t gap_ns; /* Between the latest two looks, while it was not idle. */
    uint32_t call;  /* The cell of the call that it has not left since the last look, or 0. */

    ARRAY(struct cpu_charge) charges; /* In this slice. */
    int64_t cpu_ns;                   /* Their sum. */
    uint32_t last_sample;

    int64_t owed_ns;     /* Running or ready to run: for its samples. */
    int64_t unplaced_ns; /* Blocked in a call not yet found, or not yet in the kernel's counts. */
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
    if (elapsed->call && look->is_blocked)
        charge_call(elapsed, elapsed->call, MIN(elapsed->unplaced_ns, passed_ns) / 2);
    else if (elapsed->call)
        charge_call(elapsed, elapsed->call,
                    MAX(elapsed->unplaced_ns - recording.tick_ns, MIN(elapsed->unplaced_ns, passed_ns / 2)));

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
    if (!look->is_still || !elapsed->call)
        elapsed->gap_ns = passed_ns;
    /* Found anew each time: the call may have been seen before its label was known. */
    elapsed->call = look->stack ? cell_at(look->thread, look->stack) : 0;
    if (elapsed->call)
        charge_call(elapsed, elapsed->call, elapsed->unplaced_ns);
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
    if (elapsed->is_hidden)
        settle_hidden(look->thread);
    else
        owe(elapsed, MAX(MIN(look->running_ns, elapsed->unplaced_ns), 0));
    if (elapsed->call || look->lacks_stacks)
        charge_call(elapsed, elapsed->call ?: unseen_call(look->thread), elapsed->unplaced_ns);
    else
        give_up(look->thread,
                MAX(elapsed->unplaced_ns - (look->is_new ? 0 : credible_ns(elapsed->gap_ns)), 0));
    owe(elapsed, MAX(elapsed->unplaced_ns, -elapsed->owed_ns));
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
static void charge_unfollowed(struct process *process, int64_t ns)
{
    if (recording.settings.modes & MODE_WALL && !recording.was_paused && ns > 0)
        cell_charge_marker(process_rest(process), MARKER_UNSAMPLED, COLUMN_WALL, ns);
}

static void on_thread_start(struct thread *thread)
{
    struct process *process = thread->process;
    if (process->threads_started == 1) /* The kernel and the loader came before it. */
        charge_unfollowed(process, (int64_t)(process->joined_ns - process->start_ns));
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
        }
}

static void free_thread(struct thread *thread)
{
    if (elapsed_of_if_any(thread))
        array_free(&elapsed_of(thread)->charges);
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
