#include "collector/waiting/life.h"

#include "collector/cells.h"
#include "collector/output/notes.h"
#include "collector/sources/blocked/walk.h"
#include "collector/system/proc.h"
#include "collector/watch/account.h"

#include <errno.h>

enum {
    /* About what they cost. */
    COUNTS_NS = 1000,
    CALL_NS = 1000,
    WALK_NS = 5500,
    FRAME_NS = 40,
    STATUS_NS = 10000,

    NOTABLE_WAIT_NS = 100000, /* For a CPU. */
    CREDIBLE_LOOKS = 16,
};

static int64_t cost_ns; /* Of the look that is being taken. */

static void note_unseen(struct process *process, const char *cause)
{
    if (!process->has_unseen_calls)
        note_text(process,
                  "the calls that %s was blocked in could not be seen, and are shown as [blocked]: %s",
                  process->name, cause);
    process->has_unseen_calls = true;
}

static const char *explain(int failure)
{
    char scope[8];
    if (failure != EACCES && failure != EPERM)
        return failure == ENOENT ? "this kernel's /proc does not show them" : strerror(failure);
    return proc_read(scope, sizeof scope, "sys/kernel/yama/ptrace_scope") && *scope >= '2'
               ? "kernel.yama.ptrace_scope is above 1"
               : "its memory is closed to the collector (it changed its user, is not dumpable, or chose "
                 "another tracer)";
}

static uint32_t cell_of(const struct life *life, uint32_t node)
{
    return cell_find(life->thread, life->thread->timer, SPACE_HEAP, node);
}

static uint32_t unseen_call(const struct life *life)
{
    return cell_of(life, stack_add_marker(0, MARKER_BLOCKED));
}

static void charge_call(struct life *life, uint32_t call, int64_t ns)
{
    if (ns <= 0)
        return;
    struct cell *cell = cell_touch(call);
    cell->values[COLUMN_WALL] += ns;
    cell->values[COLUMN_BLOCKED] += ns;
    life->unplaced_ns -= ns;
}

static void owe(struct life *life, int64_t ns)
{
    life->owed_ns += ns;
    life->unplaced_ns -= ns;
}

static void give_up(struct life *life, int64_t ns)
{
    cell_charge_marker(life->thread, MARKER_UNSAMPLED, COLUMN_WALL, ns);
    life->unplaced_ns -= ns;
}

/* The most that may be unplaced by chance, with looks so far apart. */
static int64_t credible_ns(int64_t gap_ns)
{
    return recording.tick_ns + CREDIBLE_LOOKS * most(gap_ns, (int64_t)recording.shared.period_ns);
}

static int64_t pass_time(struct life *life, uint64_t now_ns)
{
    int64_t passed_ns = most((int64_t)(now_ns - life->looked_ns), 0);
    life->looked_ns += passed_ns;
    life->unplaced_ns += passed_ns;
    return passed_ns;
}

/* Returns the cell, or 0 if the thread has moved on or the walk has to wait. */
static uint32_t walk(struct life *life, const struct task_call *at)
{
    struct process *process = life->thread->process;
    if (!process->target && !(process->target = target_open(process->pid, life->task.tid, &process->jit))) {
        if (errno == ESRCH || errno == ENOENT)
            return 0;
        note_unseen(process, explain(errno));
        return unseen_call(life);
    }
    cost_ns += WALK_NS;
    target_begin(process->target, life->task.tid, at->sp, process->shared->unloads);
    struct task_counts after;
    if (!life->lacks_counts && (!task_read_counts(&life->task, &after) || after.turns != life->counts.turns))
        return at->sp == life->at.sp && at->pc == life->at.pc ? life->last_call : 0;
    uint32_t node = walk_blocked(process->target, at->sp, at->pc);
    cost_ns += (int64_t)process->target->frames_walked * FRAME_NS;
    if (!node)
        return 0;
    life->at = *at;
    return life->last_call = cell_of(life, node);
}

/* The cell of the call that the thread is blocked in, or 0. */
static uint32_t find_call(struct life *life, bool *is_blocked)
{
    struct task_call at;
    cost_ns += CALL_NS;
    if (task_read_call(&life->task, &at))
        return (*is_blocked = at.is_blocked) ? walk(life, &at) : 0;
    if (errno == ESRCH) {
        life->gone_ns = life->looked_ns;
        return 0;
    }
    note_unseen(life->thread->process, explain(errno));
    cost_ns += STATUS_NS;
    return (*is_blocked = task_is_blocked(&life->task)) ? unseen_call(life) : 0;
}

/* The wait for a CPU that follows a call's end is still spent inside that call. Returns how much of the wait
 * was of that kind. */
static int64_t wait_in_calls(struct life *life, int64_t ready_ns, int64_t turns)
{
    struct task_switches before = life->switches;
    if (turns > 1 && ready_ns > NOTABLE_WAIT_NS && task_read_switches(&life->task, &life->switches)) {
        cost_ns += STATUS_NS;
        int64_t wakings = life->switches.to_block - before.to_block;
        int64_t all = wakings + life->switches.by_force - before.by_force;
        if (all > 0)
            return ready_ns / all * wakings;
    }
    return life->call ? ready_ns / turns : 0;
}

static void take_counts(struct life *life, const struct task_counts *counts)
{
    int64_t running_ns = most(counts->running_ns - life->counts.running_ns, 0);
    int64_t ready_ns = counts->ready_ns - life->counts.ready_ns;
    int64_t turns = most((int64_t)(counts->turns - life->counts.turns), 1);
    /* The first wait of all comes before the thread's start. */
    ready_ns = life->counts.turns ? ready_ns - wait_in_calls(life, ready_ns, turns)
                                  : least(ready_ns - ready_ns / turns, life->unplaced_ns - running_ns);
    owe(life, running_ns + most(ready_ns, 0));
    life->counts = *counts;
}

/* The thread has run since the last look, which was `passed_ns` ago. */
static void change_call(struct life *life, uint32_t call, bool is_blocked, int64_t passed_ns)
{
    /* While it runs, the kernel's count lags by up to a tick. */
    if (life->call && is_blocked)
        charge_call(life, life->call, least(life->unplaced_ns, passed_ns) / 2);
    else if (life->call)
        charge_call(life, life->call,
                    most(life->unplaced_ns - recording.tick_ns, least(life->unplaced_ns, passed_ns / 2)));

    /* Time that no look has explained for long was taken by a hypervisor or by interrupts, unless the
     * collector itself was held up: then nothing is known of it. */
    int64_t usual_ns = most(life->gap_ns, (int64_t)recording.shared.period_ns);
    bool was_held_up = passed_ns > CREDIBLE_LOOKS * usual_ns;
    int64_t excess_ns = life->unplaced_ns - credible_ns(was_held_up ? usual_ns : passed_ns);
    if (!is_blocked && !life->call && excess_ns > 0 && !life->thread->process->has_unseen_calls)
        (was_held_up ? give_up : owe)(life, excess_ns);
    life->call = call;
}

static void look(struct life *life, uint64_t now_ns)
{
    if (life->gone_ns || life->is_hidden)
        return;
    struct task_counts counts = life->counts;
    cost_ns += COUNTS_NS;
    bool has_counts = !life->lacks_counts && task_read_counts(&life->task, &counts);
    if (!has_counts && !life->lacks_counts && errno == ESRCH) {
        life->gone_ns = now_ns;
        return;
    }
    life->lacks_counts = !has_counts;
    if (atomic_load(&life->thread->process->shared->ending) == ENDING_EXEC) {
        life->looked_ns = now_ns; /* It may be running another program by now. */
        return;
    }
    int64_t passed_ns = pass_time(life, now_ns);
    bool is_still =
        has_counts && counts.turns == life->counts.turns && counts.running_ns == life->counts.running_ns;
    if (!is_still || !life->call) {
        take_counts(life, &counts);
        bool is_blocked = false;
        uint32_t call = find_call(life, &is_blocked);
        if (!has_counts && !is_blocked)
            owe(life, life->unplaced_ns);
        if (is_still)
            life->call = call;
        else
            change_call(life, call, is_blocked, passed_ns);
        life->still_since_ns = now_ns;
        life->gap_ns = passed_ns;
    }
    if (life->call) {
        /* It may have been found before the ring had said which timer it is in. */
        life->call = cell_of(life, cells.items[life->call].node);
        charge_call(life, life->call, life->unplaced_ns);
    }
}

int64_t life_look(struct life *life, uint64_t now_ns)
{
    cost_ns = 0;
    look(life, now_ns);
    return cost_ns;
}

static int64_t sampled_in_slice(const struct thread *thread)
{
    uint64_t sampled_ns = 0;
    array_each(id, &thread->dirty_cells)
        sampled_ns += cells.items[*id].values[COLUMN_TIME];
    return account_clamp(sampled_ns);
}

static void settle_hidden(struct life *life, uint64_t now_ns)
{
    pass_time(life, now_ns);
    owe(life, sampled_in_slice(life->thread));
    charge_call(life, unseen_call(life), life->unplaced_ns);
}

/* Shares what is owed among this slice's samples. */
static void pay(struct life *life, bool whole)
{
    struct thread *thread = life->thread;
    int64_t sampled_ns = sampled_in_slice(thread);
    double factor = sampled_ns ? (double)life->owed_ns / (double)sampled_ns : 0;
    array_each(id, &thread->dirty_cells) {
        struct cell *cell = &cells.items[*id];
        int64_t share_ns = least((int64_t)(factor * (double)cell->values[COLUMN_TIME]), life->owed_ns);
        cell->values[COLUMN_WALL] += share_ns;
        life->owed_ns -= share_ns;
        life->last_sample = cell->values[COLUMN_SAMPLES] ? *id : life->last_sample;
    }
    if (life->owed_ns <= 0 || (!life->last_sample && !whole))
        return;
    if (life->last_sample)
        cell_touch(life->last_sample)->values[COLUMN_WALL] += life->owed_ns;
    else
        cell_charge_marker(thread, MARKER_UNSAMPLED, COLUMN_WALL, life->owed_ns);
    life->owed_ns = 0;
}

void life_settle(struct life *life, bool whole)
{
    if (life->is_hidden)
        settle_hidden(life, recording_now());
    else if (whole)
        look(life, recording_now());
    pay(life, whole);
}

struct life *life_begin(struct thread *thread, uint64_t since_ns)
{
    struct process *process = thread->process;
    pid_t tid =
        process->is_foreign ? proc_translate_thread(process->pid, (pid_t)thread->tid) : (pid_t)thread->tid;
    struct life *life = xmalloc(sizeof *life);
    *life = (struct life){ .thread = thread,
                           .task = { process->pid, tid, -1, -1 },
                           .counts.running_ns = thread->settled_ns,
                           .looked_ns = since_ns,
                           .gone_ns = tid ? 0 : recording_now(),
                           .is_hidden = !process->pid || !proc_is_ours() };
    if (life->is_hidden)
        note_unseen(process, "the collector's /proc does not show it");
    else if (since_ns != thread->start_ns)
        task_read_counts(&life->task, &life->counts);
    return life;
}

void life_end(struct life *life, uint64_t end_ns, int64_t cpu_ns)
{
    pass_time(life, end_ns);
    if (life->is_hidden)
        settle_hidden(life, end_ns);
    else if (!life->lacks_counts)
        owe(life, most(least(cpu_ns - life->counts.running_ns, life->unplaced_ns), 0));

    if (life->call)
        charge_call(life, life->call, life->unplaced_ns);
    else if (life->thread->process->has_unseen_calls)
        charge_call(life, unseen_call(life), life->unplaced_ns);
    else
        give_up(life, most(life->unplaced_ns - (life->counts.turns ? credible_ns(life->gap_ns) : 0), 0));
    owe(life, most(life->unplaced_ns, -life->owed_ns));
    pay(life, true);
    task_close(&life->task);
    free(life);
}

void life_keep(const struct life *life)
{
    cell_keep(life->call);
    cell_keep(life->last_call);
    cell_keep(life->last_sample);
}
