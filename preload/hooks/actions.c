/* actions.c: the calls that say what a signal does and on which stack. See safe/signals.h. */
#include "preload/next.h"
#include "preload/safe/signals.h"
#include "preload/safe/thread.h"

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    process_modes();
    return signals_exchange_action(number, action, old) ? 0 : next.sigaction(number, action, old);
}

EXPORT int __sigaction(int number, const struct sigaction *action, struct sigaction *old)
    __attribute__((alias("sigaction"), nothrow, leaf));

static sighandler_t set_handler(int number, sighandler_t handler, int flags, __typeof__(signal) *const *real)
{
    process_modes();
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;
    if (handler != SIG_ERR && signals_exchange_action(number, &action, &old))
        return old.sa_handler;
    return (*real)(number, handler);
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESTART, &next.signal);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER, &next.sysv_signal);
}

EXPORT sighandler_t bsd_signal(int number, sighandler_t handler)
    __attribute__((alias("signal"), nothrow, leaf));
EXPORT sighandler_t ssignal(int number, sighandler_t handler) __attribute__((alias("signal")));
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) __attribute__((alias("sysv_signal")));

EXPORT int sigignore(int number)
{
    return sigaction(number, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
}

EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    sigset_t set, mask;
    struct sigaction action = { .sa_handler = handler }, old;
    sigemptyset(&set);
    if (sigaddset(&set, number) != 0 || sigaction(number, handler == SIG_HOLD ? NULL : &action, &old) != 0 ||
        sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &set, &mask) != 0)
        return SIG_ERR;
    return sigismember(&mask, number) ? SIG_HOLD : old.sa_handler;
}

/* Our stack stands in whenever the program has none, so that a signal never lands on a nearly full one. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    process_modes();
    if (!local.thread || !local.clock_signal)
        return next.sigaltstack(stack, old);
    stack_t ours = thread_signal_stack(local.thread), before;
    if (next.sigaltstack(stack && stack->ss_flags & SS_DISABLE ? &ours : stack, &before) != 0)
        return -1;
    if (old)
        *old = before.ss_sp == ours.ss_sp ? (stack_t){ .ss_flags = SS_DISABLE } : before;
    return 0;
}

/* gprof's runtime sets its handler from inside glibc, past any hook. */
EXPORT void __monstartup(unsigned long low, unsigned long high)
{
    process_modes();
    signals_give_up_sigprof();
    next.__monstartup(low, high);
}

EXPORT void monstartup(unsigned long low, unsigned long high) __attribute__((alias("__monstartup")));

EXPORT int profil(unsigned short *buffer, size_t size, size_t offset, unsigned scale)
{
    process_modes();
    signals_give_up_sigprof();
    return next.profil(buffer, size, offset, scale);
}
