/* masks.c: the calls that block signals or wait for them. See clocks/signals.h. */
#include "preload/clocks/sampler.h"
#include "preload/clocks/signals.h"
#include "preload/next.h"

#include <errno.h>

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    if (unwind_is_calling())
        return 0;
    process_modes();
    if (!local.clock_signal || (set && (unsigned)how > SIG_SETMASK))
        return next.pthread_sigmask(how, set, old);
    /* glibc keeps two signals for itself. */
    uint64_t view = set ? signals_change_view(how, signal_bits(set) & ~(signal_bit(32) | signal_bit(33)))
                        : signals_change_view(SIG_BLOCK, 0);
    if (old)
        old->__val[0] = view;
    return 0;
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int failure = pthread_sigmask(how, set, old);
    if (failure)
        errno = failure;
    return failure ? -1 : 0;
}

static int change_one(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    return sigaddset(&set, number) == 0 ? sigprocmask(how, &set, NULL) : -1;
}

EXPORT int sighold(int number)
{
    return change_one(SIG_BLOCK, number);
}

EXPORT int sigrelse(int number)
{
    return change_one(SIG_UNBLOCK, number);
}

static int change_first_word(int how, int mask)
{
    sigset_t old = { 0 };
    return sigprocmask(how, &(sigset_t){ { (unsigned)mask } }, &old) == 0 ? (int)signal_bits(&old) : -1;
}

EXPORT int sigblock(int mask)
{
    return change_first_word(SIG_BLOCK, mask);
}

EXPORT int sigsetmask(int mask)
{
    return change_first_word(SIG_SETMASK, mask);
}

/* Ours can be pending where the kernel has really blocked it, as in some handlers. */
EXPORT int sigpending(sigset_t *set)
{
    process_modes();
    int result = next.sigpending(set);
    if (result != 0 || !local.clock_signal || !(signal_bits(set) & signal_bit(local.clock_signal)))
        return result;
    int saved_errno = errno;
    if (!signals_discard_ours())
        set->__val[0] &= ~signal_bit(local.clock_signal);
    errno = saved_errno;
    return 0;
}

/* A SIGPROF for the descriptor must not run our handler first: that would interrupt the wait for it. */
EXPORT int signalfd(int fd, const sigset_t *set, int flags)
{
    process_modes();
    int result = next.signalfd(fd, set, flags), saved_errno = errno;
    if (result >= 0 && local.clock_signal && signal_bits(set) & signal_bit(SIGPROF) &&
        !signals_in_vfork_child())
        signals_give_up_sigprof();
    errno = saved_errno;
    return result;
}

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *limit)
{
    process_modes();
    siginfo_t taken;
    int number;
    do /* A signal of ours is pending from the start or not at all, so no time has passed. */
        number = next.sigtimedwait(set, &taken, limit);
    while ((number == SIGPROF || number == SPARE_SIGNAL) && sampler_owns(&taken));
    if (number > 0 && info)
        *info = taken;
    return number;
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return sigtimedwait(set, info, NULL);
}

EXPORT int sigwait(const sigset_t *set, int *number)
{
    int taken;
    do
        taken = sigtimedwait(set, NULL, NULL);
    while (taken < 0 && errno == EINTR);
    if (taken < 0)
        return errno;
    *number = taken;
    return 0;
}

static bool needs_own_view(const sigset_t *mask)
{
    return mask && local.clock_signal && !(signal_bits(mask) & signal_bit(local.clock_signal));
}

#define WAIT_UNDER(mask, call) \
    process_modes();           \
    if (!needs_own_view(mask)) \
        return (call);         \
    local.is_waiting = true;   \
    int result = (call);       \
    local.is_waiting = false;  \
    return result

EXPORT int sigsuspend(const sigset_t *mask)
{
    WAIT_UNDER(mask, next.sigsuspend(mask));
}

EXPORT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *mask)
{
    WAIT_UNDER(mask, next.ppoll(fds, count, limit, mask));
}

EXPORT int pselect(int count, fd_set *reads, fd_set *writes, fd_set *errors, const struct timespec *limit,
                   const sigset_t *mask)
{
    WAIT_UNDER(mask, next.pselect(count, reads, writes, errors, limit, mask));
}

EXPORT int epoll_pwait(int fd, struct epoll_event *events, int count, int limit_ms, const sigset_t *mask)
{
    WAIT_UNDER(mask, next.epoll_pwait(fd, events, count, limit_ms, mask));
}

static int hook_epoll_pwait2(int fd, struct epoll_event *events, int count, const struct timespec *limit,
                             const sigset_t *mask)
{
    WAIT_UNDER(mask, next.epoll_pwait2(fd, events, count, limit, mask));
}

EXPORT_SINCE(epoll_pwait2, 35);
