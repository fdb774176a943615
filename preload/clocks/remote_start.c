#include "preload/clocks/remote_start.h"

#include "preload/clocks/sampler.h"
#include "preload/clocks/signals.h"
#include "preload/threads/thread.h"

int remote_start_send(pid_t tid, uint64_t blocked)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
                              .sigev_signo = signals_take_unblocked(blocked),
                              .sigev_value.sival_ptr = &process.timer,
                              ._sigev_un._tid = tid };
    /* It repeats until it finds the thread outside our hooks. */
    struct itimerspec times = { .it_value.tv_nsec = 1, .it_interval.tv_nsec = MILLISECOND };
    int timer;
    if (!event.sigev_signo || syscall(SYS_timer_create, sampler_clock(tid), &event, &timer) != 0)
        return -1;
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    return timer;
}

void remote_start_answer(const siginfo_t *info, ucontext_t *context)
{
    if (!process.shared || session.is_confined || local.inside || local.is_waiting || local.vfork_child)
        return;
    syscall(SYS_timer_settime, info->si_timerid, 0, &(struct itimerspec){ 0 }, NULL);
    struct thread *thread = local.thread ?: thread_acquire();
    if (!thread)
        return;
    if (!local.thread) {
        thread_attach(thread, false);
        thread_release(thread); /* No destructor will. */
    }
    signals_adopt_interrupted(thread, context);
    if (local.clock_signal)
        sampler_start(thread, false);
}
