#include "collector/waiting/wall.h"

#include "collector/cells.h"
#include "collector/output/notes.h"
#include "collector/waiting/task.h"
#include "collector/waiting/walk.h"
#include "collector/watch/account.h"
#include "collector/watch/proc.h"

#include <errno.h>

enum {
    /* About what they cost. A round is followed by a rest ten times as long as it should have taken. */
    COUNTS_NS = 1000,
    CALL_NS = 1000,
    WALK_NS = 6000,
    SWITCHES_NS = 10000,
    REST_FACTOR = 10,

    /* The longer a thread has been blocked, the more seldom it is looked at, down to a rate that depends on
     * how many threads there are. */
    IDLE_SHARE_UNIT = 2048, /* The gap is a share of its idle time: one unit for each thread. */
    LEAST_IDLE_SHARE = 32,
    IDLE_GAP_NS = 4 * MILLISECOND,
    IDLE_GAP_PER_THREAD_NS = 200 * COUNTS_NS,

    NOTABLE_WAIT_NS = 100000,
    CREDIBLE_LOOKS =
        16, /* More time than this many looks apart was not spent in a call that one has found. */
};

/* All the time up to `looked_ns` has been charged, or is in `owed_ns` or `unplaced_ns`. */
struct wall {
    struct thread *thread;
    size_t index; /* In `walls`. */
    struct task task;
    struct task_counts counts;
    struct task_switches switches;
    bool lacks_counts;
    bool is_hidden; /* /proc shows nothing of it, so its samples are all that is known. */
    uint64_t looked_ns, still_since_ns;
    uint64_t named_ns; /* When its name was last due to be read. */
    uint64_t gone_ns;  /* When it was found to have gone, or 0. */

    uint32_t call;       /* The cell of the call that it has not left since the last look, or 0. */
    uint32_t last_call;  /* The latest that was found, */
    struct task_call at; /* and where. */
    uint32_t last_sample;

    int64_t owed_ns;     /* Running or ready to run: for its samples. */
    int64_t unplaced_ns; /* Blocked in a call not yet found, or not yet in the kernel's counts. */
};

struct appointment {
    uint64_t due_ns;
    struct wall *wall;
};

static ARRAY(struct appointment) walls;
static uint64_t next_round_ns, round_cost_ns;
static uint32_t note_serial = 1;

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void wall_repeat_notes(void)
{
    note_serial++;
}

static void note_unseen(struct process *process, const char *cause)
{
    if (process->wall_note_serial != note_serial)
        note_text(process,
                  "the calls that %s was blocked in could not be seen, and are shown as [blocked]: %s",
                  process->name, cause);
    process->wall_note_serial = note_serial;
}

static const char *explain(int failure)
{
    char scope[8];
    if (failure != EACCES && failure != EPERM)
        return failure == ENOENT ? "this kernel's /proc does not show them" : strerror(failure);
    return proc_read(scope, sizeof scope, "sys/kernel/yama/ptrace_scope") && *scope >= '2'
               ? "kernel.yama.ptrace_scope is above 1"
               : "its memory is closed to the collector (it changed its user, is not dumpable, or chose "
                 "another "
                 "tracer)";
}

static uint32_t cell_of(const struct wall *wall, uint32_t node)
{
    return cell_find(wall->thread, wall->thread->timer, SPACE_HEAP, node);
}

static uint32_t unseen_call(const struct wall *wall)
{
    return cell_of(wall, stack_add_marker(0, MARKER_BLOCKED));
}

static void charge_call(struct wall *wall, uint32_t call, int64_t ns)
{
    if (ns <= 0)
        return;
    struct cell *cell = cell_touch(call);
    cell->values[COLUMN_WALL] += ns;
    cell->values[COLUMN_BLOCKED] += ns;
    wall->unplaced_ns -= ns;
}

static void owe(struct wall *wall, int64_t ns)
{
    wall->owed_ns += ns;
    wall->unplaced_ns -= ns;
}

static int64_t pass_time(struct wall *wall, uint64_t now_ns)
{
    int64_t passed_ns = most((int64_t)(now_ns - wall->looked_ns), 0);
    wall->looked_ns += passed_ns;
    wall->unplaced_ns += passed_ns;
    return passed_ns;
}

/* Returns the cell, or 0 if the thread has moved on or the walk has to wait. */
static uint32_t walk(struct wall *wall, const struct task_call *at)
{
    struct process *process = wall->thread->process;
    if (!process->target && !(process->target = target_open(process, wall->task.tid))) {
        if (errno == ESRCH || errno == ENOENT)
            return 0;
        note_unseen(process, explain(errno));
        return unseen_call(wall);
    }
    round_cost_ns += WALK_NS;
    target_begin(process->target, wall->task.tid, at->sp);
    struct task_counts after;
    if (!wall->lacks_counts && (!task_read_counts(&wall->task, &after) || after.turns != wall->counts.turns))
        return at->sp == wall->at.sp && at->pc == wall->at.pc ? wall->last_call : 0;
    uint32_t node = walk_blocked(process->target, at->sp, at->pc);
    if (!node)
        return 0;
    wall->at = *at;
    return wall->last_call = cell_of(wall, node);
}

/* The cell of the call that the thread is blocked in, or 0. `is_still`: it has not run since the last look.
 */
static uint32_t find_call(struct wall *wall, bool is_still, bool *is_blocked)
{
    struct task_call at;
    round_cost_ns += CALL_NS;
    if (task_read_call(&wall->task, &at))
        return (*is_blocked = at.is_blocked) ? walk(wall, &at) : 0;
    if (errno == ESRCH) {
        wall->gone_ns = wall->looked_ns;
        return 0;
    }
    note_unseen(wall->thread->process, explain(errno));
    *is_blocked = is_still;
    return is_still && wall->unplaced_ns > recording.tick_ns ? unseen_call(wall) : 0;
}

/* The wait for a CPU that follows a call's end is still spent inside that call. Returns how much of the wait
 * was of that kind. */
static int64_t wait_in_calls(struct wall *wall, int64_t ready_ns, int64_t turns)
{
    struct task_switches before = wall->switches;
    if (turns > 1 && ready_ns > NOTABLE_WAIT_NS && task_read_switches(&wall->task, &wall->switches)) {
        round_cost_ns += SWITCHES_NS;
        int64_t wakings = wall->switches.to_block - before.to_block;
        int64_t all = wakings + wall->switches.by_force - before.by_force;
        if (all > 0)
            return ready_ns / all * wakings;
    }
    return wall->call ? ready_ns / turns : 0;
}

static void take_counts(struct wall *wall, const struct task_counts *counts)
{
    int64_t running_ns = most(counts->running_ns - wall->counts.running_ns, 0);
    int64_t ready_ns = counts->ready_ns - wall->counts.ready_ns;
    int64_t turns = most((int64_t)(counts->turns - wall->counts.turns), 1);
    /* The first wait of all comes before the thread's start. */
    ready_ns = wall->counts.turns ? ready_ns - wait_in_calls(wall, ready_ns, turns)
                                  : least(ready_ns - ready_ns / turns, wall->unplaced_ns - running_ns);
    owe(wall, running_ns + most(ready_ns, 0));
    wall->counts = *counts;
}

/* The thread has run since the last look, which was `passed_ns` ago. */
static void change_call(struct wall *wall, uint32_t call, bool is_blocked, int64_t passed_ns)
{
    /* While it runs, the kernel's count lags by up to a tick. */
    if (wall->call && is_blocked)
        charge_call(wall, wall->call, least(wall->unplaced_ns, passed_ns) / 2);
    else if (wall->call)
        charge_call(wall, wall->call,
                    most(wall->unplaced_ns - recording.tick_ns, least(wall->unplaced_ns, passed_ns / 2)));

    /* Such as the time that a hypervisor or interrupts took from it. */
    int64_t credible_ns =
        recording.tick_ns + CREDIBLE_LOOKS * most(passed_ns, (int64_t)recording.shared.period_ns);
    if (!is_blocked && !wall->call && wall->unplaced_ns > credible_ns &&
        !wall->thread->process->wall_note_serial)
        owe(wall, wall->unplaced_ns - credible_ns);
    wall->call = call;
}

static void look(struct wall *wall, uint64_t now_ns)
{
    if (wall->gone_ns || wall->is_hidden)
        return;
    struct task_counts counts = wall->counts;
    round_cost_ns += COUNTS_NS;
    bool has_counts = !wall->lacks_counts && task_read_counts(&wall->task, &counts);
    if (!has_counts && !wall->lacks_counts && errno == ESRCH) {
        wall->gone_ns = now_ns;
        return;
    }
    wall->lacks_counts = !has_counts;
    if (atomic_load(&wall->thread->process->shared->ending) == ENDING_EXEC) {
        wall->looked_ns = now_ns; /* It may be running another program by now. */
        return;
    }
    int64_t passed_ns = pass_time(wall, now_ns);
    bool is_still =
        has_counts && counts.turns == wall->counts.turns && counts.running_ns == wall->counts.running_ns;
    if (!is_still || !wall->call) {
        take_counts(wall, &counts);
        bool is_blocked = false;
        uint32_t call = find_call(wall, is_still, &is_blocked);
        if (!has_counts && !is_blocked)
            owe(wall, wall->unplaced_ns);
        if (is_still)
            wall->call = call;
        else
            change_call(wall, call, is_blocked, passed_ns);
        wall->still_since_ns = now_ns;
    }
    if (wall->call) {
        /* It may have been found before the ring had said which timer it is in. */
        wall->call = cell_of(wall, cells.items[wall->call].node);
        charge_call(wall, wall->call, wall->unplaced_ns);
    }
}

static void look_round(uint64_t now_ns)
{
    int64_t period_ns = (int64_t)recording.shared.period_ns;
    int64_t idle_gap_ns = most(IDLE_GAP_NS, (int64_t)walls.count * IDLE_GAP_PER_THREAD_NS);
    int64_t share = least(most(LEAST_IDLE_SHARE, (int64_t)walls.count), IDLE_SHARE_UNIT);
    uint64_t first_due_ns = UINT64_MAX;
    round_cost_ns = 0;
    array_each(entry, &walls) {
        if (entry->due_ns <= now_ns) {
            struct wall *wall = entry->wall;
            uint64_t time_ns = recording_now();
            look(wall, time_ns);
            int64_t gap_ns =
                least((int64_t)(time_ns - wall->still_since_ns) / IDLE_SHARE_UNIT * share, idle_gap_ns);
            entry->due_ns = wall->gone_ns || wall->is_hidden ? UINT64_MAX : now_ns + gap_ns;
        }
        first_due_ns = entry->due_ns < first_due_ns ? entry->due_ns : first_due_ns;
    }
    /* At random, so as not to fall in step with the program. */
    int64_t rest_ns = most(period_ns, (int64_t)round_cost_ns * REST_FACTOR);
    next_round_ns = now_ns + rest_ns / 2 + rest_ns * (random() % 1024) / 1024;
    next_round_ns = first_due_ns > next_round_ns ? first_due_ns : next_round_ns;
}

void wall_sleep(int64_t limit_ns)
{
    if (!walls.count) {
        recording_sleep(limit_ns);
        return;
    }
    uint64_t now_ns = recording_now(), end_ns = now_ns + limit_ns;
    for (;; now_ns = recording_now()) {
        if (now_ns >= next_round_ns)
            look_round(now_ns);
        bool is_last = next_round_ns >= end_ns;
        if (recording_sleep((int64_t)((is_last ? end_ns : next_round_ns) - recording_now())) || is_last)
            return;
    }
}

static int64_t sampled_in_slice(const struct thread *thread)
{
    uint64_t sampled_ns = 0;
    array_each(id, &thread->dirty_cells)
        sampled_ns += cells.items[*id].values[COLUMN_TIME];
    return account_clamp(sampled_ns);
}

static void settle_hidden(struct wall *wall, uint64_t now_ns)
{
    pass_time(wall, now_ns);
    owe(wall, sampled_in_slice(wall->thread));
    charge_call(wall, unseen_call(wall), wall->unplaced_ns);
}

/* Shares what is owed among this slice's samples. */
static void pay(struct wall *wall, bool whole)
{
    struct thread *thread = wall->thread;
    int64_t sampled_ns = sampled_in_slice(thread);
    double factor = sampled_ns ? (double)wall->owed_ns / (double)sampled_ns : 0;
    array_each(id, &thread->dirty_cells) {
        struct cell *cell = &cells.items[*id];
        int64_t share_ns = least((int64_t)(factor * (double)cell->values[COLUMN_TIME]), wall->owed_ns);
        cell->values[COLUMN_WALL] += share_ns;
        wall->owed_ns -= share_ns;
        wall->last_sample = cell->values[COLUMN_SAMPLES] ? *id : wall->last_sample;
    }
    if (wall->owed_ns <= 0 || (!wall->last_sample && !whole))
        return;
    if (wall->last_sample)
        cell_touch(wall->last_sample)->values[COLUMN_WALL] += wall->owed_ns;
    else
        cell_charge_marker(thread, MARKER_UNSAMPLED, COLUMN_WALL, wall->owed_ns);
    wall->owed_ns = 0;
}

static void begin(struct thread *thread, uint64_t since_ns)
{
    struct process *process = thread->process;
    pid_t tid =
        process->is_foreign ? proc_translate_thread(process->pid, (pid_t)thread->tid) : (pid_t)thread->tid;
    struct wall *wall = thread->wall = xcalloc(1, sizeof *wall);
    *wall = (struct wall){ .thread = thread,
                           .index = walls.count,
                           .task = { process->pid, tid, -1, -1 },
                           .counts.running_ns = thread->settled_ns,
                           .looked_ns = since_ns,
                           .gone_ns = tid ? 0 : recording_now(),
                           .is_hidden = !process->pid || !proc_is_ours() };
    if (wall->is_hidden)
        note_unseen(process, "the collector's /proc does not show it");
    else if (since_ns != thread->start_ns)
        task_read_counts(&wall->task, &wall->counts);
    array_push(&walls, (struct appointment){ 0, wall });
    next_round_ns = next_round_ns < since_ns + MILLISECOND ? next_round_ns : since_ns + MILLISECOND;
}

static void finish(struct wall *wall, uint64_t end_ns)
{
    pass_time(wall, end_ns);
    if (wall->is_hidden)
        settle_hidden(wall, end_ns);
    else if (wall->call)
        charge_call(wall, wall->call, wall->unplaced_ns);
    else if (wall->thread->process->wall_note_serial)
        charge_call(wall, unseen_call(wall), wall->unplaced_ns);
    owe(wall, most(wall->unplaced_ns, -wall->owed_ns));
    pay(wall, true);

    task_close(&wall->task);
    walls.items[wall->index] = walls.items[--walls.count];
    walls.items[wall->index].wall->index = wall->index;
    wall->thread->wall = NULL;
    free(wall);
}

static bool is_wanted(const struct process *process)
{
    return process->shared && atomic_load(&process->shared->modes) & MODE_WALL;
}

void wall_begin_thread(struct thread *thread)
{
    if (thread->process->has_wall || (is_wanted(thread->process) && thread->process->threads.count == 1)) {
        thread->process->has_wall = true;
        begin(thread, thread->start_ns);
    }
}

void wall_end_thread(struct thread *thread, int64_t cpu_ns)
{
    struct wall *wall = thread->wall;
    if (!wall)
        return;
    pass_time(wall, thread->end_ns);
    if (!wall->lacks_counts && !wall->is_hidden)
        owe(wall, most(least(cpu_ns - wall->counts.running_ns, wall->unplaced_ns), 0));
    finish(wall, 0);
}

static void end_process(struct process *process, uint64_t end_ns)
{
    array_each(thread, &process->threads)
        if ((*thread)->wall)
            finish((*thread)->wall, (*thread)->wall->gone_ns ?: end_ns);
    target_close(process->target);
    process->target = NULL;
    process->has_wall = false;
}

void wall_follow(void)
{
    array_each(item, &processes) {
        struct process *process = *item;
        if (process->has_wall && !is_wanted(process)) {
            end_process(process, process->is_ended ? process->end_ns : recording_now());
        } else if (!process->has_wall && is_wanted(process)) {
            process->has_wall = true;
            array_each(slot, &process->slots)
                if ((*slot)->thread && !(*slot)->thread->end_ns)
                    begin((*slot)->thread, recording_now());
        }
    }
}

bool wall_name_is_due(const struct thread *thread)
{
    struct wall *wall = thread->wall;
    if (!wall || !wall->call)
        return true;
    /* Another thread may name it, most likely soon after its start. */
    int64_t idle_ns = (int64_t)(wall->named_ns - wall->still_since_ns);
    if ((int64_t)(wall->looked_ns - wall->named_ns) < 3 * idle_ns)
        return false;
    wall->named_ns = wall->looked_ns;
    return true;
}

void wall_settle(struct process *process, bool whole)
{
    if (!process->has_wall)
        return;
    array_each(item, &process->threads) {
        struct wall *wall = (*item)->wall;
        if (wall && (*item)->has_left) {
            finish(wall, 0);
        } else if (wall) {
            if (wall->is_hidden)
                settle_hidden(wall, recording_now());
            else if (whole)
                look(wall, recording_now());
            pay(wall, whole);
        }
    }
}
