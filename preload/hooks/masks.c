/* masks.c: the calls that block signals or wait for them. See safe/signals.h. */
#include "preload/next.h"
#include "preload/safe/sampler.h"
#include "preload/safe/signals.h"

#include <errno.h>

static uint64_t apply(int how, uint64_t mask, uint64_t change)
{
    return how == SIG_BLOCK ? mask | change : how == SIG_UNBLOCK ? mask & ~change : change;
}

static int change_view(int how, const sigset_t *set, sigset_t *old)
{
    uint64_t bit = signal_bit(local.clock_signal), change = signal_bits(set);
    sigset_t passed = *set, before;
    if (how != SIG_UNBLOCK)
        passed.__val[0] &= ~bit;
    int failure = next.pthread_sigmask(how, &passed, &before);
    if (failure)
        return failure;

    uint64_t real = signal_bits(&before), real_now = apply(how, real, signal_bits(&passed));
    bool was_blocked = signals_view_blocks(real);
    uint64_t view = real | (was_blocked ? bit : 0);
    bool blocked = apply(how, view, change) & bit;
    if (real & bit && blocked) {
        /* Inside a handler that blocks it. The kernel undoes that on return, so it must not enter the view.
         */
        if (!(real_now & bit))
            signals_mask(SIG_BLOCK, bit);
    } else {
        /* The kernel and glibc keep some signals from being blocked. */
        real_now &= ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP) | signal_bit(32) | signal_bit(33));
        local.witness = was_blocked ? local.witness & real_now : real_now;
        local.blocked = blocked;
    }
    if (old)
        old->__val[0] = view;
    return 0;
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    process_modes();
    if (!local.clock_signal || local.inside == INSIDE_US)
        return next.pthread_sigmask(how, set, old);
    bool concerns_us = local.blocked || (set && signal_bits(set) & signal_bit(local.clock_signal));
    if ((!concerns_us && !local.borrower) || signals_are_borrowed())
        return next.pthread_sigmask(how, set, old);
    return set ? change_view(how, set, old) : change_view(SIG_BLOCK, &(sigset_t){ 0 }, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    if (unwind_is_calling())
        return 0;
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
    sigset_t old;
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

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *limit)
{
    process_modes();
    siginfo_t taken;
    int number;
    do /* A signal of ours is pending from the start or not at all, so no time has passed. */
        number = next.sigtimedwait(set, &taken, limit);
    while (number > 0 && number == local.clock_signal && sampler_owns(&taken));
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

/* These calls wait under a mask of their own, which is then the whole truth. */
#define WAIT_UNDER(mask, call)           \
    process_modes();                     \
    uint8_t number = local.clock_signal; \
    bool blocked = local.blocked;        \
    if (!blocked || !(mask))             \
        return (call);                   \
    local.blocked = false;               \
    int result = (call);                 \
    if (number == local.clock_signal)    \
        local.blocked = true;            \
    return result

EXPORT int sigsuspend(const sigset_t *mask)
{
    WAIT_UNDER(true, next.sigsuspend(mask));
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

EXPORT int epoll_pwait2(int fd, struct epoll_event *events, int count, const struct timespec *limit,
                        const sigset_t *mask)
{
    WAIT_UNDER(mask, next.epoll_pwait2(fd, events, count, limit, mask));
}
