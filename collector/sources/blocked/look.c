#include "collector/sources/blocked/look.h"

#include "collector/outside/walk.h"
#include "collector/sources/blocked/awaited.h"
#include "collector/store/records.h"
#include "collector/system/kernel.h"
#include "collector/system/proc.h"

#include <errno.h>
#include <sys/param.h>

enum {
    /* About what they cost. */
    COUNTS_NS = 1000,
    CALL_NS = 1000,
    WALK_NS = 7000,
    FRAME_NS = 40,
    PAGE_NS = 1000,
    STATUS_NS = 10000,

    NOTABLE_WAIT_NS = 100000, /* For a CPU. */
    HURRIED_NS = 10 * MILLISECOND,
};

static int64_t cost_ns; /* Of the look that is being taken. */

/* Returns the stack that stands for such a call. */
static uint32_t note_unseen(struct process *process, const char *cause)
{
    if (!watched_process(process)->lacks_stacks)
        note_text(process,
                  "the calls that %s was blocked in could not be seen, and are shown as [blocked]: %s",
                  process->name, cause);
    watched_process(process)->lacks_stacks = true;
    return stack_add_marker(0, MARKER_BLOCKED);
}

static const char *explain(const struct process *process, int failure)
{
    if (failure != EACCES && failure != EPERM)
        return failure == ENOENT ? "this kernel's /proc does not show them" : strerror(failure);
    return kernel_ptrace_scope() > 1 ? "kernel.yama.ptrace_scope is above 1"
           : kernel_ptrace_scope() && process->is_attached
               ? "kernel.yama.ptrace_scope is 1"
               : "its memory is closed to the collector (it changed its user, is not dumpable, or chose "
                 "another tracer)";
}

/* After a failure to read its files, whose errno is kept. A thread that is ending has no memory left, and the
 * kernel then gives those files to root. */
static bool has_ended(const struct task *task)
{
    int failure = errno;
    if (failure != EACCES && failure != EPERM)
        return failure == ESRCH;
    char pages[4];
    bool has_none = proc_read(pages, sizeof pages, "%d/task/%d/statm", task->pid, task->tid)
                        ? *pages == '0'
                        : errno == ESRCH || errno == ENOENT;
    errno = failure;
    return has_none;
}

/* Returns the stack, or 0 if the thread has moved on or the walk has to wait. */
static uint32_t walk(struct watched *watched, const struct task_call *at, struct look *look)
{
    struct process *process = watched->thread->process;
    struct target *target = target_open(process, watched->task.tid);
    if (target && target->refusal)
        errno = target->refusal;
    if (!target || target->refusal)
        return errno == ENOENT || has_ended(&watched->task) ? 0
                                                            : note_unseen(process, explain(process, errno));
    cost_ns += WALK_NS;
    target_begin(target, watched->task.tid, (struct stack_copy){ .start = at->sp });
    uint32_t pages = interpreter_walk(target, watched->thread, &watched->interpreted)
                         ? interpreter_describe(target, watched->thread, &watched->interpreted)
                         : 0;
    cost_ns += (int64_t)pages * PAGE_NS;
    look->awaited = awaited_in(&watched->task, at, target->memory_fd);
    /* An interpreter makes many different calls from the same native frames. */
    bool is_same_call = !pages && at->sp == watched->at.sp && at->pc == watched->at.pc;
    struct task_counts after;
    if (!watched->lacks_counts &&
        (!task_read_counts(&watched->task, &after) || after.turns != watched->counts.turns)) {
        look->is_waking = true;
        return is_same_call ? watched->last_stack : 0;
    }
    uint32_t stack = walk_blocked(target, at->sp, at->pc);
    cost_ns += (int64_t)target->frames_walked * FRAME_NS;
    struct task_call again;
    if (stack && look->is_hurried) {
        cost_ns += CALL_NS;
        look->is_waking = task_read_call(&watched->task, &again) &&
                          (!again.is_blocked || again.sp != at->sp || again.pc != at->pc);
    }
    if (stack) {
        watched->at = *at;
        watched->last_stack = stack;
    }
    return stack;
}

static void find_call(struct watched *watched, struct look *look)
{
    struct task_call at;
    cost_ns += CALL_NS;
    if (task_read_call(&watched->task, &at)) {
        look->stack = (look->is_blocked = at.is_blocked) ? walk(watched, &at, look) : 0;
    } else if (has_ended(&watched->task)) {
        look->stack = 0;
        watched->gone_ns = look->time_ns;
    } else {
        uint32_t unseen = note_unseen(watched->thread->process, explain(watched->thread->process, errno));
        cost_ns += STATUS_NS;
        look->stack = (look->is_blocked = task_is_blocked(&watched->task)) ? unseen : 0;
    }
}

/* The wait for a CPU that follows a call's end is still spent inside that call. Returns how much of the wait
 * was of that kind. */
static int64_t wait_in_calls(struct watched *watched, int64_t ready_ns, int64_t turns)
{
    struct task_switches before = watched->switches;
    if (turns > 1 && ready_ns > NOTABLE_WAIT_NS && task_read_switches(&watched->task, &watched->switches)) {
        cost_ns += STATUS_NS;
        int64_t wakings = watched->switches.to_block - before.to_block;
        int64_t all = wakings + watched->switches.by_force - before.by_force;
        if (all > 0)
            return ready_ns / all * wakings;
    }
    return watched->stack ? ready_ns / turns : 0;
}

static void take_counts(struct watched *watched, const struct task_counts *counts, struct look *look)
{
    int64_t ready_ns = counts->ready_ns - watched->counts.ready_ns;
    int64_t turns = MAX((int64_t)(counts->turns - watched->counts.turns), 1);
    look->running_ns = MAX(counts->running_ns - watched->counts.running_ns, 0);
    /* The first wait of all comes before the thread's start. */
    look->ready_ns = ready_ns - (look->is_new ? ready_ns / turns : wait_in_calls(watched, ready_ns, turns));
    look->turns = look->is_new ? 1 : counts->turns - watched->counts.turns;
    watched->hurried_until_ns = look->turns > 1 ? look->time_ns + HURRIED_NS : watched->hurried_until_ns;
    look->is_hurried = look->time_ns < watched->hurried_until_ns;
    watched->counts = *counts;
    if (!watched->lacks_counts)
        thread_take_counts(watched->thread, counts, look->time_ns);
}

static struct look begin_look(struct watched *watched, int kind, uint64_t time_ns)
{
    return (struct look){ .kind = kind,
                          .thread = watched->thread,
                          .time_ns = time_ns,
                          .stack = watched->stack,
                          .is_new = !watched->counts.turns,
                          .is_hidden = watched->is_hidden };
}

static void send_look(struct watched *watched, struct look *look)
{
    look->holder = watched->holder;
    look->holder_stack = watched->holder_stack;
    look->has_counts = !watched->lacks_counts;
    look->lacks_stacks = watched_process(watched->thread->process)->lacks_stacks;
    STAGES(on_look, look);
}

void look_first(struct thread *thread, uint64_t since_ns)
{
    struct process *process = thread->process;
    pid_t tid = !process->is_foreign     ? (pid_t)thread->tid
                : thread_is_main(thread) ? process->pid
                                         : proc_translate_thread(process->pid, (pid_t)thread->tid);
    struct watched *watched = watched_thread(thread);
    *watched = (struct watched){ .thread = thread,
                                 .task = { process->pid, tid, -1, -1 },
                                 .counts.running_ns = thread->start_cpu_ns,
                                 .gone_ns = tid ? 0 : recording_now(),
                                 .is_hidden = !process->pid || !proc_is_ours() ||
                                              (!tid && !proc_translates_threads()) };
    if (watched->is_hidden)
        note_unseen(process, "the collector's /proc does not show it");
    else if (since_ns != thread->start_ns)
        task_read_counts(&watched->task, &watched->counts);
    struct look look = begin_look(watched, LOOK_FIRST, since_ns);
    send_look(watched, &look);
}

void look_for_holder(struct watched *watched)
{
    enum { PID_LIMIT = 1 << 22 };
    struct process *process = watched->thread->process;
    uint32_t tid = watched->stack && watched->stack == watched->last_stack && process->target
                       ? awaited_owner(&watched->at, process->target->memory_fd)
                       : 0;
    watched->knows_holder = true;
    for (size_t i = 0; tid && tid < PID_LIMIT && i < process->threads.count; i++) {
        struct thread *other = process->threads.items[i];
        if (other->tid != tid || other->has_left)
            continue;
        uint32_t stack = other->idle_since_ns ? watched_thread(other)->stack : 0;
        watched->holder_stack = stack || watched->holder != tid ? stack : watched->holder_stack;
        watched->holder = tid;
        watched->knows_holder = watched->holder_stack;
    }
}

int64_t look_again(struct watched *watched, uint64_t now_ns)
{
    if (watched->gone_ns || watched->is_hidden)
        return 0;
    struct task_counts counts = watched->counts;
    cost_ns = COUNTS_NS;
    bool has_counts = !watched->lacks_counts && task_read_counts(&watched->task, &counts);
    if (!has_counts && !watched->lacks_counts && errno == ESRCH)
        watched->gone_ns = now_ns;
    else
        watched->lacks_counts = !has_counts;
    /* After an exec, it may be running another program by now. */
    if (watched->gone_ns || watched->thread->process->shared->ending == ENDING_EXEC)
        return cost_ns;

    struct look look = begin_look(watched, LOOK_NEXT, now_ns);
    look.is_still = has_counts && counts.turns == watched->counts.turns &&
                    counts.running_ns == watched->counts.running_ns;
    if (!look.is_still || !watched->stack) {
        take_counts(watched, &counts, &look);
        find_call(watched, &look);
        watched->stack = look.stack;
        watched->still_since_ns = now_ns;
        watched->thread->idle_since_ns = look.stack ? now_ns : 0;
        watched->holder = watched->holder_stack = watched->knows_holder = 0;
    } else if (!watched->knows_holder) {
        look_for_holder(watched);
    }
    send_look(watched, &look);
    return cost_ns;
}

void look_last(struct watched *watched, uint64_t end_ns, int64_t cpu_ns)
{
    struct look look = begin_look(watched, LOOK_LAST, end_ns);
    look.running_ns = watched->lacks_counts ? 0 : MAX(cpu_ns - watched->counts.running_ns, 0);
    send_look(watched, &look);
    task_close(&watched->task);
    watched->thread->idle_since_ns = 0;
    watched->thread = NULL;
}
