/* actions.c: the calls that say what a signal does and on which stack. See clocks/signals.h. */
#include "preload/clocks/signals.h"
#include "preload/hooks/altstack.h"
#include "preload/next.h"

#include <errno.h>

static _Atomic bool stacks_are_tight; /* Some thread has an alternate stack with no room for two signals. */

/* The handlers whose real mask is not the one that the program asked for. */
static struct wrapped_action {
    sighandler_t handler;
    uint64_t asked, given;
    int added_flags;
} wrapped_actions[NSIG];

/* A handler that blocks everything is still sampled. */
static uint64_t sampled_mask(uint64_t asked)
{
    return asked & signal_bit(SENTINEL_SIGNAL) && !signals_are_shared() ? asked & ~signal_bit(SIGPROF)
                                                                        : asked;
}

static bool may_be_tight(const struct sigaction *action)
{
    return action->sa_flags & SA_ONSTACK && stacks_are_tight;
}

static uint64_t fit_mask(const struct sigaction *action)
{
    uint64_t asked = signal_bits(&action->sa_mask);
    return may_be_tight(action) ? asked | signal_bit(SIGPROF) | signal_bit(SPARE_SIGNAL)
                                : sampled_mask(asked);
}

/* Stands in for a handler that starts with our signals blocked, and ends in a jump to it. */
static void on_tight_stack(int number, siginfo_t *info, void *context)
{
    const struct wrapped_action *wrapped = &wrapped_actions[number];
    uint64_t wanted = sampled_mask(wrapped->asked) | signal_bits(&((ucontext_t *)context)->uc_sigmask);
    altstack_admit(wrapped->given & ~wanted & ~signal_bit(number));
    ((__typeof__(on_tight_stack) *)(void (*)(void))wrapped->handler)(number, info, context);
}

static sighandler_t unwrap(sighandler_t handler, const struct wrapped_action *wrapped)
{
    return handler == (sighandler_t)(void (*)(void))on_tight_stack ? wrapped->handler : handler;
}

static int exchange_fitted(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number <= 0 || number >= NSIG || !(session.settings.modes & MODES_SAMPLED))
        return next.sigaction(number, action, old);
    const uint64_t unblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);
    struct wrapped_action before = wrapped_actions[number];
    struct sigaction fitted;
    if (action && signals_has_handler(action) &&
        (may_be_tight(action) || fit_mask(action) != signal_bits(&action->sa_mask) ||
         before.handler == action->sa_handler) &&
        !process_is_vfork_child()) {
        fitted = *action;
        fitted.sa_mask.__val[0] = fit_mask(action);
        if (may_be_tight(action)) {
            fitted.sa_sigaction = on_tight_stack;
            fitted.sa_flags |= SA_SIGINFO;
        }
        wrapped_actions[number] = (struct wrapped_action){ unwrap(action->sa_handler, &before),
                                                           signal_bits(&action->sa_mask) & ~unblockable,
                                                           signal_bits(&fitted.sa_mask) & ~unblockable,
                                                           fitted.sa_flags & ~action->sa_flags };
        action = &fitted;
    }
    int result = next.sigaction(number, action, old);
    if (result != 0 || !old)
        return result;
    if (old->sa_sigaction == on_tight_stack || old->sa_handler == SIG_DFL) /* As SA_RESETHAND leaves it. */
        old->sa_flags &= ~before.added_flags;
    old->sa_handler = unwrap(old->sa_handler, &before);
    if (old->sa_handler == before.handler && signal_bits(&old->sa_mask) == before.given)
        old->sa_mask.__val[0] = before.asked;
    return 0;
}

static void fit_all_again(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action, displaced;
        /* glibc refuses its own two, and ours have no view here. */
        if (number == 32 || number == 33 || signals_exchange_action(number, NULL, NULL) ||
            exchange_fitted(number, NULL, &action) != 0 || !signals_has_handler(&action))
            continue;
        if (exchange_fitted(number, &action, &displaced) == 0 && displaced.sa_handler != action.sa_handler)
            exchange_fitted(number, &displaced, NULL); /* Another thread was quicker. */
    }
}

/* The collector sends SIGQUIT to a JVM whose own handler is in place. It must stay until that has been taken.
 */
static void announce_quit_handler(sighandler_t handler)
{
    struct shared_process *shared = process.shared;
    if (!shared)
        return;
    int saved_errno = errno;
    atomic_store(&shared->quit_handler, (uintptr_t)handler);
    for (int naps = 200; naps-- && atomic_load(&shared->is_sent_quit) && !session.is_confined &&
                         arena_collector_lives(session.arena);)
        futex_wait(&shared->is_sent_quit, true, 50 * MILLISECOND);
    errno = saved_errno;
}

static bool exchange_view(int number, const struct sigaction *action, struct sigaction *old)
{
    static _Atomic bool was_shared;
    if (number == SIGQUIT && action)
        announce_quit_handler(action->sa_handler);
    bool is_done = signals_exchange_action(number, action, old);
    if (number == SIGPROF && action && signals_are_shared() && local.clock_signal &&
        !atomic_exchange(&was_shared, true))
        fit_all_again();
    return is_done;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    process_modes();
    return exchange_view(number, action, old) ? 0 : exchange_fitted(number, action, old);
}

EXPORT int __sigaction(int number, const struct sigaction *action, struct sigaction *old)
    __attribute__((alias("sigaction"), nothrow, leaf));

static sighandler_t set_handler(int number, sighandler_t handler, int flags, __typeof__(signal) *const *real)
{
    process_modes();
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;
    if (handler != SIG_ERR && exchange_view(number, &action, &old))
        return old.sa_handler;
    sighandler_t before = (*real)(number, handler);
    return before == SIG_ERR ? before : unwrap(before, &wrapped_actions[number]);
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

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    process_modes();
    bool is_tight = stack && process.shared && altstack_is_tight(stack) && !process_is_vfork_child();
    if (is_tight && !session.is_confined && altstack_is_tiny(stack))
        signals_avoid_alternate_stacks();
    if (!local.thread || !(local.clock_signal || session.settings.modes & MODES_SAMPLED))
        return next.sigaltstack(stack, old);
    if (is_tight && local.clock_signal && !atomic_exchange(&stacks_are_tight, true))
        fit_all_again();
    return altstack_exchange(stack, old);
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
