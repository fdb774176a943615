#include "report/record/relay.h"

#include "common/base/array.h"
#include "common/base/system.h"
#include "report/record/listener.h"

#include <sys/param.h>

/* A service manager signals each process in turn, and may reach us first. */
#define HOLD_NS (200 * MILLISECOND)

struct held {
    struct received_signal received;
    bool is_queued, is_own;
};

static pid_t receiver;
static sigset_t taken;
/* The first gets the signals of a program in our process group, the second of one that has left it. */
static struct listener insider, outsider;
static ARRAY(struct held) held;

static void set_mask(int how)
{
    syscall(SYS_rt_sigprocmask, how, &taken, NULL, sizeof(uint64_t)); /* glibc would leave out its own two. */
}

void relay_start(pid_t program)
{
    static const int job_control[] = { SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSTOP, SIGKILL };
    memset(&taken, 0xff, sizeof taken);
    for (size_t i = 0; i < COUNT_OF(job_control); i++)
        sigdelset(&taken, job_control[i]);
    set_mask(SIG_BLOCK);
    receiver = program;
    insider = listener_start(&taken, false);
    outsider = listener_start(&taken, true);
}

static void pass_on(const struct held *signal)
{
    bool inside = listener_got(insider, signal->received), outside = listener_got(outsider, signal->received);
    if (signal->is_own || (getpgid(receiver) == getpgrp() ? inside : outside))
        return;
    if (signal->is_queued)
        sigqueue(receiver, signal->received.number, signal->received.value);
    else
        kill(receiver, signal->received.number);
}

static void hold(const siginfo_t *info)
{
    struct held signal = { .received = { .number = info->si_signo, .time_ns = clock_ns(CLOCK_MONOTONIC) },
                           .is_queued = info->si_code == SI_QUEUE,
                           .is_own =
                               info->si_code <= 0 && (info->si_pid == receiver || info->si_pid == getpid()) };
    if (signal.is_queued)
        signal.received.value = info->si_value;
    array_push(&held, signal);
}

bool relay_run(int64_t limit_ns)
{
    static size_t done;
    for (;;) {
        int64_t left_ns = done < held.count
                              ? held.items[done].received.time_ns + HOLD_NS - clock_ns(CLOCK_MONOTONIC)
                              : 3600 * SECOND;
        int64_t most_ns = limit_ns - clock_ns(CLOCK_MONOTONIC);
        if (most_ns <= 0)
            return false;
        struct timespec limit = timespec_from_ns(MAX(MIN(left_ns, most_ns), 0));
        siginfo_t info;
        int number = sigtimedwait(&taken, &info, &limit);
        if (number == SIGCHLD)
            return true;
        if (number > 0)
            hold(&info);
        if (left_ns <= 0)
            pass_on(&held.items[done++]);
        if (done > held.count / 2) {
            memmove(held.items, held.items + done, (held.count -= done) * sizeof *held.items);
            done = 0;
        }
    }
}

static void on_interrupt(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code == SI_KERNEL) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

/* A signal for all may end the program before it comes to us. */
void relay_stop(void)
{
    for (int number = 1; number < NSIG; number++)
        if (number != SIGCHLD && sigismember(&taken, number) == 1)
            signal_set_disposition(number, SIG_IGN);
    sigaction(SIGINT,
              &(struct sigaction){ .sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO | SA_RESTART }, NULL);
    set_mask(SIG_UNBLOCK);
    listener_stop(insider);
    listener_stop(outsider);
}
