#include "preload/clocks/signals.h"

#include "preload/clocks/remote_start.h"
#include "preload/clocks/sampler.h"
#include "preload/next.h"
#include "preload/threads/thread.h"

#include <errno.h>
#include <string.h>

static struct claim {
    int number;
    _Atomic bool taken;
    struct sigaction view;
} claims[2] = { { .number = SIGPROF }, { .number = SPARE_SIGNAL } };

static atomic_flag claims_lock;
static _Atomic bool sigprof_given_up, stacks_are_tiny;
static int revealers; /* Calls under way that need an ignored signal to be really ignored. */

static void on_signal(int number, siginfo_t *info, void *context);

/* Not inline: in the file that defines the hook on syscall(), our own calls would reach that hook. */
uint64_t signals_hold(void)
{
    return signals_mask(SIG_SETMASK, ~(signal_bit(32) | signal_bit(33)));
}

void signals_release(uint64_t mask, enum sample_flag flag)
{
    local.sample_flags = flag;
    signals_mask(SIG_SETMASK, mask);
    local.sample_flags = 0;
}

static uint64_t lock_claims(void)
{
    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    while (atomic_flag_test_and_set(&claims_lock))
        syscall(SYS_nanosleep, &(struct timespec){ 0, 1000 }, NULL);
    return mask;
}

static void unlock_claims(uint64_t mask)
{
    atomic_flag_clear(&claims_lock);
    signals_mask(SIG_SETMASK, mask);
}

static struct claim *claim_of(int number)
{
    return &claims[number != SIGPROF];
}

/* Our own signals arrive on the way back to user code and interrupt no call, so the program may choose
 * restarts. It chooses the stack too: its handler may switch to another context and come back much later. */
static void install(const struct claim *claim)
{
    struct sigaction ours = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
    if (signals_has_handler(&claim->view))
        ours.sa_flags |= claim->view.sa_flags & (SA_RESTART | SA_ONSTACK);
    else
        ours.sa_flags |= SA_RESTART | signals_stack_flag();
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    next.sigaction(claim->number, revealers && claim->view.sa_handler == SIG_IGN ? &claim->view : &ours,
                   NULL);
}

static void install_again(int more_revealers)
{
    uint64_t mask = lock_claims();
    revealers = revealers + more_revealers > 0 ? revealers + more_revealers : 0;
    for (int i = 0; i < 2; i++)
        if (claims[i].taken)
            install(&claims[i]);
    unlock_claims(mask);
}

void signals_after_fork(void)
{
    atomic_flag_clear(&claims_lock);
    local.vfork_child = 0;
    if (revealers)
        install_again(-revealers);
}

void signals_avoid_alternate_stacks(void)
{
    if (!atomic_exchange(&stacks_are_tiny, true))
        install_again(0);
}

int signals_stack_flag(void)
{
    return stacks_are_tiny ? 0 : SA_ONSTACK;
}

bool signals_use_alternate_stack(void)
{
    const struct sigaction *view = &claim_of(local.clock_signal)->view;
    return local.clock_signal && (signals_has_handler(view) ? view->sa_flags & SA_ONSTACK : !stacks_are_tiny);
}

bool signals_are_shared(void)
{
    return !claims[0].taken || signals_has_handler(&claims[0].view);
}

static void take(struct claim *claim)
{
    if (claim->taken)
        return;
    uint64_t mask = lock_claims();
    if (!claim->taken) {
        next.sigaction(claim->number, NULL, &claim->view);
        install(claim);
        claim->taken = true;
    }
    unlock_claims(mask);
}

bool signals_exchange_action(int number, const struct sigaction *action, struct sigaction *old)
{
    struct claim *claim = claim_of(number);
    if (claim->number != number || !claim->taken || signals_in_vfork_child())
        return false;
    struct sigaction wanted = action ? *action : (struct sigaction){ 0 };
    uint64_t mask = lock_claims();
    struct sigaction before = claim->view;
    if (action) {
        claim->view = wanted;
        install(claim);
    }
    unlock_claims(mask);
    if (old)
        *old = before;
    return true;
}

static bool can_hide(int number, uint64_t view)
{
    return !(view & signal_bit(number)) || view & signal_bit(SENTINEL_SIGNAL);
}

/* Gives the thread the first clock signal from `number` on that suits its view, or none. Returns the real
 * mask that stands for that view. */
static uint64_t choose_signal(int number, uint64_t view)
{
    if (number == SIGPROF && (sigprof_given_up || !can_hide(number, view)))
        number = SPARE_SIGNAL;
    local.clock_signal = number && can_hide(number, view) ? number : 0;
    if (!local.clock_signal)
        return view;
    local.blocks_only_sentinel = view & signal_bit(SENTINEL_SIGNAL) && !(view & signal_bit(number));
    take(claim_of(number));
    return view & ~signal_bit(number);
}

void signals_adopt_thread(const struct thread *thread)
{
    stack_t ours = thread_signal_stack(thread), theirs;
    if (syscall(SYS_sigaltstack, &ours, &theirs) == 0 && !(theirs.ss_flags & SS_DISABLE))
        syscall(SYS_sigaltstack, &theirs, NULL);
    if (local.clock_signal)
        return;
    uint64_t real = signals_mask(SIG_SETMASK, UINT64_MAX);
    signals_mask(SIG_SETMASK, choose_signal(SIGPROF, real));
}

int signals_take_unblocked(uint64_t real)
{
    int number = sigprof_given_up || real & signal_bit(SIGPROF) ? SPARE_SIGNAL : SIGPROF;
    if (real & signal_bit(number))
        return 0;
    take(claim_of(number));
    return number;
}

/* The return from the handler puts the context's mask and alternate stack in place. */
void signals_adopt_interrupted(const struct thread *thread, ucontext_t *context)
{
    if (context->uc_stack.ss_flags & SS_DISABLE || !context->uc_stack.ss_size)
        context->uc_stack = thread_signal_stack(thread);
    if (!local.clock_signal)
        context->uc_sigmask.__val[0] = choose_signal(SIGPROF, signal_bits(&context->uc_sigmask));
}

static void queue_again(int number, siginfo_t *info)
{
    /* Given a thread's own id, rt_sigqueueinfo signals its whole process, and accepts any origin. */
    if (info->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
    else
        syscall(SYS_rt_sigqueueinfo, gettid(), number, info);
}

bool signals_discard_ours(void)
{
    if (!local.clock_signal)
        return false;
    uint64_t wanted = signal_bit(local.clock_signal);
    siginfo_t info;
    while (syscall(SYS_rt_sigtimedwait, &wanted, &info, &(struct timespec){ 0 }, sizeof wanted) > 0)
        if (!sampler_owns(&info)) {
            queue_again(info.si_signo, &info);
            return true;
        }
    return false;
}

/* With all signals blocked. Returns the real mask to go on with. A thread that has to leave the spare signal
 * too is no longer sampled. */
static uint64_t leave_signal(uint64_t view)
{
    struct thread *thread = process.shared ? local.thread : NULL;
    if (thread)
        sampler_stop(thread);
    signals_discard_ours();
    uint64_t real =
        choose_signal(local.clock_signal == SIGPROF && !session.is_confined ? SPARE_SIGNAL : 0, view);
    if (thread && local.clock_signal)
        sampler_start(thread, false);
    return real;
}

static void give_back(struct claim *claim)
{
    if (atomic_exchange(&claim->taken, false))
        next.sigaction(claim->number, &claim->view, NULL);
}

void signals_give_up_sigprof(void)
{
    uint64_t real = signals_mask(SIG_SETMASK, UINT64_MAX);
    sigprof_given_up = true;
    if (local.clock_signal == SIGPROF)
        real = leave_signal(signals_view(real));
    if (is_single_threaded())
        give_back(&claims[0]);
    signals_mask(SIG_SETMASK, real);
}

void signals_withdraw(void)
{
    uint64_t view = leave_signal(signals_view(signals_mask(SIG_SETMASK, UINT64_MAX)));
    for (int i = 0; i < 2 && is_single_threaded(); i++)
        give_back(&claims[i]);
    signals_mask(SIG_SETMASK, view);
}

static uint64_t apply(int how, uint64_t mask, uint64_t change)
{
    return how == SIG_BLOCK ? mask | change : how == SIG_UNBLOCK ? mask & ~change : change;
}

/* Through libc, so that its time has the name that it has without us. libc would drop its own two signals. */
static uint64_t change_for_program(int how, uint64_t bits)
{
    if (bits & (signal_bit(32) | signal_bit(33)))
        return signals_mask(how, bits);
    sigset_t before = { 0 };
    next.pthread_sigmask(how, &(sigset_t){ { bits } }, &before);
    return signal_bits(&before);
}

/* The usual changes take one system call, as they do without us. */
uint64_t signals_change_view(int how, uint64_t bits)
{
    int number = local.clock_signal;
    if (!number || (local.vfork_child && signals_in_vfork_child()))
        return signals_mask(how, bits);
    uint64_t bit = signal_bit(number), sentinel = signal_bit(SENTINEL_SIGNAL);
    uint64_t hidden = !local.blocks_only_sentinel * bit,
             passed = how != SIG_UNBLOCK && bits & sentinel ? bits & ~bit : bits;
    uint64_t real = change_for_program(how, passed), real_now = apply(how, real, passed);
    uint64_t view = real & sentinel ? real | hidden : real, view_now = apply(how, view, bits);

    /* What was really blocked stays so: this may be a handler with no room for a signal on top. */
    bool stays = real & view_now & bit;
    if (number == local.clock_signal &&
        (stays ? real_now & bit : !(real_now & bit) && signals_view(real_now) == view_now))
        return view;

    signals_mask(SIG_SETMASK, UINT64_MAX);
    if (!local.clock_signal || signals_in_vfork_child() || (stays && number == local.clock_signal))
        real_now = view_now;
    else if (can_hide(local.clock_signal, view_now))
        real_now = choose_signal(local.clock_signal, view_now);
    else
        real_now = leave_signal(view_now);
    signals_mask(SIG_SETMASK, real_now);
    return view;
}

static void forward(int number, siginfo_t *info, ucontext_t *context)
{
    struct claim *claim = claim_of(number);
    uint64_t mask = lock_claims();
    struct sigaction view = claim->view;
    if (view.sa_flags & SA_RESETHAND && signals_has_handler(&view))
        claim->view.sa_handler = SIG_DFL;
    unlock_claims(mask);

    if (view.sa_handler == SIG_DFL) {
        next.sigaction(number, &view, NULL);
        syscall(SYS_tgkill, getpid(), gettid(), number);
        signals_mask(SIG_UNBLOCK, signal_bit(number));
        install(claim); /* PID 1 lives on. */
    } else if (view.sa_handler != SIG_IGN) {
        signals_mask(SIG_SETMASK, signal_bits(&context->uc_sigmask) | signal_bits(&view.sa_mask) |
                                      (view.sa_flags & SA_NODEFER ? 0 : signal_bit(number)));
        view.sa_sigaction(number, info, context); /* As the kernel does, also without SA_SIGINFO. */
    }
}

static void on_signal(int number, siginfo_t *info, void *argument)
{
    ucontext_t *context = argument;
    int saved_errno = errno;
    bool is_ours = sampler_owns(info);
    if (is_remote_start(info))
        remote_start_answer(info, context);
    else if (is_ours)
        sampler_record(info, context);
    else if (number == SIGPROF)
        sigprof_given_up = true;

    uint64_t view = signals_view(signal_bits(&context->uc_sigmask));
    bool must_wait = !is_ours && !local.is_waiting && view & signal_bit(number);
    bool may_leave = number == SIGPROF && sigprof_given_up && !local.inside && !local.is_waiting;
    bool leaves = number == local.clock_signal && (must_wait || may_leave) && !process_is_vfork_child();
    if (leaves)
        context->uc_sigmask.__val[0] = leave_signal(view);
    if (leaves && must_wait)
        queue_again(number, info);
    errno = saved_errno;
    if (!is_ours && !(leaves && must_wait))
        forward(number, info, context);
}

/* Returns the bit of the clock signal if it has really blocked it. */
static uint64_t reveal_mask(void)
{
    if (!local.clock_signal || local.blocks_only_sentinel)
        return 0;
    uint64_t real = signals_mask(SIG_BLOCK, 0), hidden = signals_view(real) & ~real;
    if (hidden)
        signals_mask(SIG_BLOCK, hidden);
    return hidden;
}

bool signals_in_vfork_child(void)
{
    if (!process_is_vfork_child()) {
        local.vfork_child = 0;
        return false;
    }
    pid_t pid = getpid();
    if (local.vfork_child != pid) {
        local.vfork_child = pid;
        reveal_mask();
        for (int i = 0; i < 2; i++)
            if (claims[i].taken)
                next.sigaction(claims[i].number, &claims[i].view, NULL);
    }
    return true;
}

/* Of all actions, only ignoring outlives an exec. No mask has SIGKILL, so its bit stands for that. */
uint64_t signals_reveal(bool actions)
{
    bool ignores = false;
    for (int i = 0; i < 2 && actions; i++)
        ignores |= claims[i].taken && claims[i].view.sa_handler == SIG_IGN;
    if (ignores)
        install_again(1);
    return reveal_mask() | (ignores ? signal_bit(SIGKILL) : 0);
}

void signals_conceal(uint64_t revealed)
{
    if (revealed & signal_bit(SIGKILL))
        install_again(-1);
    if (revealed & ~signal_bit(SIGKILL))
        signals_mask(SIG_UNBLOCK, revealed);
}
