#include "collector/watch/account.h"

#include "collector/cells.h"
#include "collector/output/notes.h"

#include <sys/param.h>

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

/* A live report or a rotation shows what is missing so far as unsampled. Returns how much of `ns`, which has
 * turned up since, was shown in that way. */
static int64_t repay_advance(struct process *process, int64_t ns)
{
    int64_t repaid_ns = ns < 0 ? 0 : ns < process->account.advance_ns ? ns : process->account.advance_ns;
    process->account.advance_ns -= repaid_ns;
    return repaid_ns;
}

/* Loading is never sampled, so it is no matter of chance, and belongs to the program that was loaded. A fork
 * has none to speak of, and the first program's ends up in the same place through the balance. */
void account_begin(struct process *process, uint64_t joined_ns)
{
    struct account *account = &process->account;
    int64_t loading_ns = (int64_t)process->usage.cpu_ns - account->settled_ns;
    account->loading_ns = is_kept() && !process->is_root && loading_ns > MILLISECOND / 2 ? loading_ns : 0;
    account->settled_ns += account->loading_ns;
    account->loading_wall_ns = is_kept() ? MAX((int64_t)(joined_ns - process->start_ns), 0) : 0;
}

int64_t account_sample(struct thread *thread, int64_t weight_ns, bool is_first)
{
    thread->settled_ns += weight_ns;
    weight_ns -= repay_advance(thread->process,
                               weight_ns - 3 * recording.tick_ns - (int64_t)recording.shared.period_ns);
    thread->process->account.settled_ns += weight_ns;
    int64_t excess_ns = is_first ? -balance_ns - recording.tick_ns : 0;
    int64_t cut_ns = excess_ns <= 0 ? 0 : excess_ns < weight_ns / 2 ? excess_ns : weight_ns / 2;
    balance_ns += cut_ns;
    return weight_ns - cut_ns;
}

static void settle(struct process *process, struct thread *thread, int64_t missing_ns)
{
    if (!is_kept())
        return;
    if (is_small(missing_ns))
        balance_ns += is_small(-missing_ns) ? missing_ns : 0;
    else
        cell_charge_marker(thread ? thread : process_rest(process), MARKER_UNSAMPLED, COLUMN_TIME,
                           missing_ns);
}

void account_settle_thread(struct thread *thread, int64_t cpu_ns)
{
    /* Lost samples are counted by process, so then the whole process is settled at once. */
    const struct shared_process *shared = thread->process->shared;
    if (atomic_load(&shared->lost.samples))
        return;
    int64_t missing_ns = cpu_ns - thread->settled_ns;
    thread->settled_ns = cpu_ns;
    missing_ns -= repay_advance(thread->process, missing_ns);
    thread->process->account.settled_ns += missing_ns;
    settle(thread->process, thread, missing_ns);
}

/* For time in which no thread of the process was being followed. */
static void charge_elapsed(struct process *process, int64_t ns)
{
    if (is_kept() && recording.settings.modes & MODE_WALL && ns > 0)
        cell_charge_marker(process_rest(process), MARKER_UNSAMPLED, COLUMN_WALL, ns);
}

/* An exit comes after the last report, and has to give back every page and thread. */
static int64_t longest_exit_ns(const struct process *process)
{
    enum { NS_PER_KIB = 500, NS_PER_THREAD = 100000 };
    return MILLISECOND +
           (int64_t)(MAX(process->peak_resident_bytes, process->base.peak_resident_bytes) >> 10) *
               NS_PER_KIB +
           (int64_t)process->slots.count * NS_PER_THREAD;
}

static void settle_children(struct process *process)
{
    struct account *account = &process->account;
    int64_t total_ns = process->usage.children_ns, missing_ns = total_ns - account->settled_children_ns;
    if (missing_ns <= 0)
        return;
    account->settled_children_ns = total_ns;
    bool is_unseen = account->has_unprofiled_child || !recording.settings.children ||
                     !is_small(missing_ns - account->exit_allowance_ns - total_ns / 20);
    if (is_unseen && missing_ns >= MILLISECOND)
        note_count(process, NOTE_UNSEEN_TIME, missing_ns);
    if (!recording.settings.children)
        return;
    settle(process, NULL, missing_ns);
    charge_elapsed(process, missing_ns);
}

void account_settle_process(struct process *process)
{
    struct account *account = &process->account;
    if (account->loading_ns)
        cell_charge_marker(process_rest(process), MARKER_UNSAMPLED, COLUMN_TIME, account->loading_ns);
    charge_elapsed(process, account->loading_wall_ns);
    account->loading_ns = account->loading_wall_ns = 0;
    int64_t missing_ns = (int64_t)process->usage.cpu_ns - account->settled_ns;
    /* A running thread's next sample covers the time since its last. */
    if (!process->is_ended)
        missing_ns -=
            (int64_t)process->slots.count * 2 * (recording.tick_ns + (int64_t)recording.shared.period_ns);
    if (process->is_ended || !is_small(missing_ns)) {
        account->settled_ns += missing_ns;
        account->advance_ns = process->is_ended || !is_kept() ? 0 : account->advance_ns + missing_ns;
        settle(process, NULL, missing_ns);
    }
    if (!process->is_dead)
        return;
    settle_children(process);
    struct process *parent = process_find(process->parent_pid);
    if (parent) {
        parent->account.settled_children_ns += process->usage.cpu_ns + process->usage.children_ns;
        parent->account.exit_allowance_ns =
            account_clamp(parent->account.exit_allowance_ns + longest_exit_ns(process));
        parent->account.children++;
    }
}

void account_settle_rest(struct process *process)
{
    /* Less than a tick is below what sampling can see. */
    if (balance_ns < recording.tick_ns)
        return;
    cell_charge_marker(process_rest(process), MARKER_UNSAMPLED, COLUMN_TIME, balance_ns);
    balance_ns = 0;
}
