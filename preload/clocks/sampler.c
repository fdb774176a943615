#include "preload/clocks/sampler.h"

#include "common/unwind/arch.h"
#include "preload/clocks/remote_start.h"
#include "preload/ring/emit.h"
#include "preload/runtimes/stacks.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>

/* The kernel's CPU clocks that advance by whole ticks: user and system time, and user time alone. A thread
 * that lives for less than a tick has a tick's weight with the right probability, so short lives add up. */
enum { CLOCK_THREAD_PROF = -4, CLOCK_THREAD_VIRT = -3, CLOCK_PROCESS_PROF = -8 };

#define PERF_STOP_LIMIT_NS (200 * MILLISECOND)
#define PERF_DELIVERY_NS (MILLISECOND / 20)

clockid_t sampler_clock(pid_t tid)
{
    return (session.settings.safe_timer == SAFE_TIMER_ANY ? CLOCK_THREAD_PROF : CLOCK_THREAD_VIRT) - 8 * tid;
}

/* Returns the timer's id plus one, or 0. */
static int start_timer(clockid_t clock, pid_t tid)
{
    struct sigevent event = { .sigev_notify = tid ? SIGEV_THREAD_ID : SIGEV_SIGNAL,
                              .sigev_signo = local.clock_signal,
                              .sigev_value.sival_ptr = &process,
                              ._sigev_un._tid = tid };
    struct itimerspec times = { .it_value.tv_nsec = 1,
                                .it_interval = timespec_from_ns(session.settings.period_ns) };
    int timer;
    if (syscall(SYS_timer_create, clock, &event, &timer) != 0) {
        atomic_store(&session.arena->timer_failure, errno);
        return 0;
    }
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    return timer + 1;
}

static void delete_timer(int *timer)
{
    if (*timer)
        syscall(SYS_timer_delete, *timer - 1);
    *timer = 0;
}

void sampler_start(struct thread *thread, bool is_new)
{
    delete_timer(&thread->timer); /* That of the thread that had this state before. */
    thread->cpu_seen_ns = is_new ? 0 : clock_ns(CLOCK_THREAD_PROF);
    thread->user_seen_ns = is_new ? 0 : clock_ns(CLOCK_THREAD_VIRT);
    thread->charged_ns = is_new ? 0 : clock_ns(CLOCK_THREAD_CPUTIME_ID);
    thread->drift_ns = thread->charged_ns - thread->cpu_seen_ns;
    thread->has_slept = thread->is_catching_up = false;
    thread->sleeps = -1;
    thread->checked_cpu_ns = thread->charged_ns;
    thread->unpolled_ns = 0;
    if (!session.settings.process_clock)
        thread->timer = start_timer(sampler_clock(0), thread->tid);
    else if (!process.timer && thread->tid == process.pid)
        process.timer = start_timer(CLOCK_PROCESS_PROF, 0);

    /* A real-time signal would queue up without limit while it is blocked. */
    if (thread->timer && session.settings.perf_period_ns && local.clock_signal == SIGPROF)
        atomic_store(&thread->slot->perf, perf_word(thread->tid, PERF_WANTED));
}

void sampler_stop(struct thread *thread)
{
    delete_timer(&thread->timer);
    if (thread->tid == process.pid)
        delete_timer(&process.timer);

    _Atomic uint32_t *perf = &thread->slot->perf;
    uint32_t on = perf_word(thread->tid, PERF_ON), stopping = perf_word(thread->tid, PERF_STOPPING);
    uint32_t word = atomic_load(perf);
    while (!atomic_compare_exchange_weak(perf, &word,
                                         word == on ? stopping : perf_word(thread->tid, PERF_BARRED)))
        continue;
    int64_t limit_ns = word == on ? clock_ns(CLOCK_MONOTONIC) + PERF_STOP_LIMIT_NS : 0;
    while (atomic_load(perf) == stopping && emit_collector_lives() && clock_ns(CLOCK_MONOTONIC) < limit_ns) {
        arena_wake_collector(session.arena);
        futex_wait(perf, stopping, 10 * MILLISECOND);
    }
}

static bool is_catch_up(const siginfo_t *info)
{
    if (info->si_code == SI_USER) /* At the limit on queued signals, it comes with nothing filled in. */
        return !info->si_pid && local.thread && local.thread->is_catching_up;
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == &session;
}

void sampler_catch_up(struct thread *thread)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns == thread->checked_ns || !thread->timer || thread->is_catching_up)
        return;
    thread->checked_ns = now_ns;
    struct rusage usage = { 0 };
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    thread->has_slept |= thread->sleeps >= 0 && usage.ru_nvcsw != thread->sleeps;
    thread->sleeps = usage.ru_nvcsw;

    /* A thread that runs in short bursts misses a few ticks in a row by chance. */
    enum { CHANCE_TICKS = 6 };
    int64_t exact_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t dodged_ns = exact_ns - clock_ns(CLOCK_THREAD_PROF) - thread->drift_ns;
    int64_t step_ns = MAX(session.settings.tick_ns, (int64_t)session.settings.period_ns);
    /* This place stands only for a stretch in which the thread kept coming here. */
    if (exact_ns - thread->checked_cpu_ns > 2 * session.settings.tick_ns)
        thread->unpolled_ns = MAX(dodged_ns, 0);
    thread->checked_cpu_ns = exact_ns;
    if (dodged_ns - thread->unpolled_ns < (thread->has_slept ? CHANCE_TICKS * step_ns : step_ns * 3 / 2) ||
        process_is_vfork_child())
        return;
    siginfo_t info = { .si_signo = local.clock_signal, .si_code = SI_TIMER };
    info.si_value.sival_ptr = &session;
    thread->is_catching_up = true;
    syscall(SYS_rt_tgsigqueueinfo, process.pid, thread->tid, local.clock_signal, &info);
}

bool sampler_owns(const siginfo_t *info)
{
    if (is_catch_up(info))
        return true;
    if (info->si_code == SI_TIMER)
        return info->si_value.sival_ptr == &process || is_remote_start(info);
    return info->si_code == POLL_IN && process.shared && local.thread &&
           (info->si_fd == atomic_load(&local.thread->slot->perf_fd) || process.has_left);
}

/* The perf clock sees user time alone, so while it runs, a tick weighs only the kernel's share.
 * `*unplaced_ns` is that share if the timer too sees user time alone: the tick's stack says nothing of it. */
static int64_t weigh_tick(struct thread *thread, int64_t *unplaced_ns)
{
    struct shared_slot *slot = thread->slot;
    int64_t cpu_ns = clock_ns(CLOCK_THREAD_PROF), weight_ns = cpu_ns - thread->cpu_seen_ns;
    thread->cpu_seen_ns = cpu_ns;
    if (thread->ticks++ == 0)
        unwind_walker_reset(thread->samples.walker);
    bool sees_all = session.settings.safe_timer == SAFE_TIMER_ANY;
    if (sees_all && !session.settings.perf_period_ns)
        return weight_ns;

    int64_t user_ns = clock_ns(CLOCK_THREAD_VIRT), user_weight_ns = user_ns - thread->user_seen_ns;
    thread->user_seen_ns = user_ns;
    *unplaced_ns = sees_all ? 0 : weight_ns - user_weight_ns;
    uint32_t perf = atomic_load(&slot->perf);
    if (perf == perf_word(thread->tid, PERF_ON))
        return weight_ns - user_weight_ns;
    atomic_fetch_add(&slot->ticks, 1);
    if (perf != perf_word(thread->tid, PERF_BARRED) && atomic_load(&process.shared->modes) & MODES_SAMPLED)
        arena_wake_collector(session.arena);
    return weight_ns;
}

/* A tick is charged whole to the thread that it finds, so on a busy machine ticks drift from the exact clock,
 * by a tenth as a rule, and without limit if the thread keeps step with them. This steers the sum back. A
 * shortfall that one sample cannot speak for is left as unsampled. */
static int64_t correct_weight(struct thread *thread, int64_t weight_ns, bool is_polled)
{
    enum { MOST_DODGED_TICKS = 16, MOST_OWED_TICKS = 4 };
    int64_t tick_ns = session.settings.tick_ns, exact_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t owed_ns = exact_ns - thread->charged_ns, drift_ns = exact_ns - thread->cpu_seen_ns;
    int64_t step_ns = MAX(tick_ns, (int64_t)session.settings.period_ns);
    int64_t dodged_ns = drift_ns - thread->drift_ns - (is_polled ? thread->unpolled_ns : 0);
    int64_t most_ns = weight_ns + MIN(MAX(dodged_ns, 0), MOST_DODGED_TICKS * step_ns);
    thread->drift_ns = drift_ns;
    thread->unpolled_ns = 0;
    if (owed_ns > most_ns + MOST_OWED_TICKS * tick_ns) {
        thread->charged_ns += owed_ns - most_ns;
        return most_ns;
    }
    return owed_ns >= weight_ns ? MIN(owed_ns, most_ns + tick_ns) : MIN(weight_ns, owed_ns + tick_ns);
}

/* Whether this is a tick that fell while the kernel was delivering the perf clock's signal. That clock runs
 * on meanwhile, so its samples cover the time already. The tick then finds the thread where they have just
 * left it. */
static bool is_counted_already(struct thread *thread, bool is_tick, const ucontext_t *context)
{
    uintptr_t pc = *arch_register(context, ARCH_PC);
    if (is_tick)
        return pc == thread->perf_pc && clock_ns(CLOCK_MONOTONIC) - thread->perf_ns < PERF_DELIVERY_NS;
    thread->perf_pc = pc;
    thread->perf_ns = clock_ns(CLOCK_MONOTONIC);
    return false;
}

/* `event` is NULL if the ring had no room. */
static void send_sample(struct thread *thread, uint64_t *event, uint64_t head, int64_t weight_ns)
{
    if (event) {
        event[1] = weight_ns;
        event[2] = clock_ns(CLOCK_MONOTONIC);
        emit_commit(&thread->samples, event, head);
    } else {
        atomic_fetch_add(&process.shared->lost.samples, 1);
        atomic_fetch_add(&process.shared->lost.time_ns, weight_ns);
    }
}

void sampler_record(const siginfo_t *info, const ucontext_t *context)
{
    struct thread *thread = local.thread;
    if (!process.shared || !thread || session.is_confined || process.has_left)
        return;
    bool is_polled = is_catch_up(info), is_tick = is_polled || info->si_code == SI_TIMER;
    if (!((session.settings.modes | process_known_modes()) & MODES_SAMPLED)) {
        delete_timer(&thread->timer); /* It was started for a scope, which has ended. */
        return;
    }
    thread->is_catching_up = false; /* A catch-up signal may have merged with another signal. */
    int64_t unplaced_ns = 0;
    int64_t weight_ns = is_tick ? weigh_tick(thread, &unplaced_ns) : (int64_t)session.settings.perf_period_ns;
    if (is_counted_already(thread, is_tick, context))
        return;
    if (is_polled || (is_tick && weight_ns > 0)) {
        int64_t ticked_ns = MAX(weight_ns, 0);
        weight_ns = correct_weight(thread, ticked_ns, is_polled);
        if (unplaced_ns > 0 && !is_polled)
            unplaced_ns = (int64_t)((double)unplaced_ns / (double)ticked_ns * (double)weight_ns);
        thread->has_slept = false;
    }
    thread->charged_ns += weight_ns > 0 ? weight_ns : 0;
    if (weight_ns <= 0 || !thread->ticks || !(process_known_modes() & MODES_SAMPLED))
        return;

    uint8_t before = inside_enter(INSIDE_US);
    uint32_t flags = local.sample_flags | (before == INSIDE_US ? SAMPLE_OURS : 0);
    if (is_tick)
        flags |= is_polled ? SAMPLE_POLLED : SAMPLE_TICK | (thread->ticks == 1 ? SAMPLE_FIRST : 0);
    struct channel *channel = &thread->samples;
    unplaced_ns = MIN(MAX(unplaced_ns, 0), weight_ns);
    if (unplaced_ns)
        send_sample(thread, emit_reserve(thread, channel, 3), event_head(EVENT_SAMPLE, 3, SAMPLE_KERNEL),
                    unplaced_ns);
    if (weight_ns > unplaced_ns) {
        uint64_t head = 0,
                 *event = emit_reserve_stack(thread, channel, 3, stack_of_signal(thread, context), &head);
        send_sample(thread, event, head | event_head(EVENT_SAMPLE, 0, flags), weight_ns - unplaced_ns);
    }
    inside_leave(before);
}
