#include "collector/sources/attached/stops.h"

#include "collector/outside/walk.h"
#include "collector/sources/attached/subject.h"
#include "collector/sources/attached/tracee.h"
#include "collector/store/records.h"
#include "collector/system/poller.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
    SPIN_NS = 15000,
    PATIENCE_NS = 100000, /* A thread that has no CPU is left to stop when it gets one. */
    RETRY_NS = 200000,
    YOUTH_NS = 5 * MILLISECOND,
    STOP_REST = 80,  /* A thread runs for so many times as long as it is stopped, */
    ROUND_REST = 25, /* and the collector rests so much longer than it works. */
    REST_NS_PER_CUT_BYTE = 50,
    SPARE_BYTES = 4096, /* Copied beyond what the last walk needed. */
    LARGEST_COPY = 1 << 20,
};

struct stop {
    struct tracee tracee;
    uint64_t turns; /* Of the thread on a CPU, before. */
    bool is_sampled;
};

static ARRAY(struct stop) unfinished;
static sigset_t child_signal;
static int signal_fd = -1;
static uint64_t next_round_ns;
static int64_t usual_stop_ns;

/* An exec waits until we have reaped the threads that it has killed, and our next PTRACE_SEIZE for the exec.
 */
static void reap(int number)
{
    (void)number;
    array_each(stop, &unfinished) /* The code that this interrupts does not read errno. */
        waitpid(stop->tracee.tid, NULL, __WALL | WNOHANG);
}

void stops_prepare(void)
{
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    signal(SIGCHLD, reap);
}

static bool interrupt(struct stop *stop, const struct task *task)
{
    if (unfinished.count)
        sigprocmask(SIG_UNBLOCK, &child_signal, NULL);
    bool is_traced = tracee_interrupt(&stop->tracee, task->pid, task->tid);
    if (unfinished.count)
        sigprocmask(SIG_BLOCK, &child_signal, NULL);
    return is_traced;
}

static int64_t weigh(struct sampled *sampled, const struct stop *stop, bool is_in_call, uint64_t sp)
{
    struct task_counts counts;
    if (!task_read_counts(&sampled->task, &counts))
        return (int64_t)(recording_now() - sampled->looked_ns);
    /* It was found waiting for a CPU after a sleep, and that takes none. */
    bool has_woken = counts.turns != stop->turns && is_in_call && sp == sampled->blocked_sp;
    return has_woken ? 0 : counts.running_ns - sampled->charged_ns;
}

/* The thread is held only while its memory is copied. */
static void sample(struct stop *stop, struct sampled *sampled, uint64_t since_ns)
{
    static uint8_t bytes[LARGEST_COPY];
    static ucontext_t context;
    struct process *process = sampled->thread->process;
    struct target *target = process->target;
    bool is_in_call = tracee_registers(&stop->tracee, &context);
    struct stack_copy stack = { .start = *arch_register(&context, ARCH_SP), .bytes = bytes };
    int64_t ns = weigh(sampled, stop, is_in_call, stack.start);
    ssize_t size = ns > 0 ? pread(target->memory_fd, bytes,
                                  MIN(sampled->stack_bytes + SPARE_BYTES, sizeof bytes), (off_t)stack.start)
                          : 0;
    stack.size = MAX(size, 0);
    target_begin(target, sampled->task.tid, stack);
    bool is_interpreted = size > 0 && interpreter_walk(target, sampled->thread, &sampled->interpreted);
    tracee_release(&stop->tracee, false);
    usual_stop_ns += (MIN((int64_t)(recording_now() - since_ns), 2 * PATIENCE_NS) - usual_stop_ns) / 8;

    if (ns > 0 && !size) /* The memory that we had is gone. */
        subject_of(process)->program = 0;
    if (!subject_check_program(process) || size <= 0)
        return;
    if (is_interpreted)
        interpreter_describe(target, sampled->thread, &sampled->interpreted);
    uint32_t node = walk_sample(target, &context);
    uint64_t needed = target->bytes_walked < LARGEST_COPY ? target->bytes_walked : 0;
    sampled->stack_bytes = MAX(needed, sampled->stack_bytes - sampled->stack_bytes / 64);
    if (!node)
        return;
    subject_charge(sampled, node, ns, since_ns);
    subject_of(process)->stopped_ns += ns;
    subject_of(process)->in_calls_ns += is_in_call ? ns : 0;
}

/* Returns whether it is done with. */
static bool advance(struct stop *stop, uint64_t since_ns, bool at_any_price)
{
    struct tracee *tracee = &stop->tracee;
    struct sampled *sampled = subject_find_thread(tracee->tid);
    if (tracee->state == TRACEE_STOPPED && sampled && !stop->is_sampled && !recording.is_over)
        sample(stop, sampled, since_ns);
    else if (tracee->state == TRACEE_STOPPED || tracee->state == TRACEE_HELD)
        tracee_release(tracee, at_any_price);
    stop->is_sampled |= tracee->state != TRACEE_AWAITED;
    if ((sampled = subject_find_thread(tracee->tid))) {
        sampled->looked_ns = recording_now();
        sampled->spared_until_ns = tracee->state == TRACEE_FREE
                                       ? sampled->looked_ns + tracee->cut_bytes * REST_NS_PER_CUT_BYTE
                                       : UINT64_MAX;
    }
    return tracee->state == TRACEE_FREE;
}

static void visit(struct sampled *sampled)
{
    struct task_call call;
    struct task_counts counts = { 0 };
    if (!task_read_call(&sampled->task, &call))
        return;
    if (call.is_blocked) {
        sampled->blocked_sp = call.sp;
        sampled->looked_ns = recording_now();
        return;
    }
    task_read_counts(&sampled->task, &counts);
    struct stop stop = { .turns = counts.turns };
    /* An exec that is traced gains no privileges, and a new process is the likeliest to make one. */
    bool is_young = counts.turns && thread_is_main(sampled->thread) &&
                    counts.running_ns - sampled->thread->start_cpu_ns < YOUTH_NS &&
                    !subject_of(sampled->thread->process)->was_running;
    if (is_young || !interrupt(&stop, &sampled->task))
        return;
    uint64_t start_ns = recording_now();
    for (int64_t waited_ns = 0; stop.tracee.state == TRACEE_AWAITED && waited_ns < PATIENCE_NS;
         waited_ns = (int64_t)(recording_now() - start_ns)) {
        if (waited_ns > SPIN_NS)
            sigtimedwait(&child_signal, NULL, &(struct timespec){ 0, PATIENCE_NS - waited_ns });
        tracee_check(&stop.tracee, false);
    }
    if (!advance(&stop, start_ns, false))
        array_push(&unfinished, stop);
}

static void on_child_signal(int fd)
{
    (void)fd; /* It has woken the loop. */
}

static bool resume(struct stop *stop, bool at_any_price)
{
    if (stop->tracee.state == TRACEE_AWAITED)
        tracee_check(&stop->tracee, true);
    return advance(stop, recording_now() - PATIENCE_NS, at_any_price);
}

static uint64_t tend_unfinished(bool at_any_price)
{
    if (!unfinished.count)
        return UINT64_MAX;
    sigtimedwait(&child_signal, NULL, &(struct timespec){ 0 });
    array_filter(stop, &unfinished, !resume(stop, at_any_price));
    if (unfinished.count && signal_fd >= 0)
        poller_again(signal_fd);
    else if (unfinished.count && (signal_fd = signalfd(-1, &child_signal, SFD_CLOEXEC)) >= 0)
        poller_add(signal_fd, on_child_signal);
    array_each(stop, &unfinished)
        if (stop->tracee.state == TRACEE_HELD)
            return recording_now() + RETRY_NS;
    return unfinished.count ? recording_now() + MILLISECOND : UINT64_MAX;
}

static uint64_t go_round(void)
{
    uint64_t now_ns = recording_now();
    if (now_ns < next_round_ns || !sampled_threads.count)
        return sampled_threads.count ? next_round_ns : UINT64_MAX;
    static int64_t usual_round_ns;
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool has_some = false;
    for (size_t i = 0; i < sampled_threads.count; i++) {
        struct sampled *sampled = sampled_threads.items[i];
        struct process *process = sampled->thread->process;
        if (!subject_of(process)->is_stopped || !(process->modes & MODES_SAMPLED))
            continue;
        has_some = true;
        if (now_ns >= sampled->spared_until_ns)
            visit(sampled);
    }
    if (!has_some)
        return UINT64_MAX;
    /* The first sight of a module takes long, and says nothing of the next round. */
    int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    usual_round_ns += (MIN(cost_ns, 2 * usual_round_ns + PATIENCE_NS) - usual_round_ns) / 8;
    int64_t rest_ns =
        MAX(MAX(usual_stop_ns * STOP_REST, usual_round_ns * ROUND_REST), (int64_t)recording.shared.period_ns);
    /* At random, so as not to fall in step with the program. */
    return next_round_ns = now_ns + rest_ns / 2 + rest_ns * (random() % 1024) / 1024;
}

uint64_t stops_tend(void)
{
    uint64_t round_ns = recording.is_over ? UINT64_MAX : go_round(), retry_ns = tend_unfinished(false);
    return MIN(round_ns, retry_ns);
}

void stops_finish(void)
{
    for (uint64_t limit_ns = recording_now() + SECOND; unfinished.count && recording_now() < limit_ns;
         usleep(RETRY_NS / 1000))
        tend_unfinished(false);
    tend_unfinished(true);
}

/* A stop takes microseconds to arrive, and a system call that comes first takes it. */
void stops_note_skid(struct process *process)
{
    enum { ENOUGH_NS = 500 * MILLISECOND };
    struct subject *subject = subject_of(process);
    int64_t system_ns = (int64_t)(process->usage.system_ns - subject->shared->at_start.system_ns);
    if (subject->has_skid || subject->stopped_ns < ENOUGH_NS ||
        subject->in_calls_ns - system_ns < subject->stopped_ns / 10)
        return;
    subject->has_skid = true;
    note_text(process,
              "%s makes system calls so often that they are charged for the code just before them: they have "
              "%d%% of its samples, and %d%% of its time",
              process->name, (int)(100 * subject->in_calls_ns / subject->stopped_ns),
              (int)(100 * system_ns / subject->stopped_ns));
}
