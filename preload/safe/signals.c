#include "preload/safe/signals.h"

#include "preload/next.h"
#include "preload/safe/sampler.h"
#include "preload/safe/thread.h"

#include <errno.h>
#include <string.h>

static struct claim {
    int number;
    _Atomic bool taken;
    struct sigaction view;
} claims[2] = { { .number = SIGPROF }, { .number = SPARE_SIGNAL } };

static atomic_flag claims_lock;
static bool sigprof_given_up;

static void on_signal(int number, siginfo_t *info, void *context);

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

void signals_after_fork(void)
{
    atomic_flag_clear(&claims_lock);
    local.borrower = 0;
}

static struct claim *claim_of(int number)
{
    return &claims[number != SIGPROF];
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* Our own signals arrive on the way back to user code and interrupt no call, so the program may choose
 * restarts. */
static void install(const struct claim *claim)
{
    struct sigaction ours = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK };
    ours.sa_flags |= has_handler(&claim->view) ? claim->view.sa_flags & SA_RESTART : SA_RESTART;
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    next.sigaction(claim->number, &ours, NULL);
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
    if (claim->number != number || !claim->taken || signals_are_borrowed())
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

/* Makes `number` the thread's clock signal, in place of any earlier one. Returns the new real mask. */
static uint64_t switch_signal(int number, uint64_t real)
{
    if (local.clock_signal && signals_view_blocks(real))
        real |= signal_bit(local.clock_signal);
    local.clock_signal = number;
    local.blocked = number && real & signal_bit(number);
    if (!number)
        return real;
    take(claim_of(number));
    return local.witness = real & ~signal_bit(number);
}

void signals_adopt_thread(const struct thread *thread)
{
    stack_t ours = thread_signal_stack(thread), theirs;
    if (syscall(SYS_sigaltstack, &ours, &theirs) == 0 && !(theirs.ss_flags & SS_DISABLE))
        syscall(SYS_sigaltstack, &theirs, NULL);
    if (local.clock_signal)
        return;
    uint64_t real = signals_mask(SIG_SETMASK, UINT64_MAX);
    signals_mask(SIG_SETMASK, switch_signal(sigprof_given_up ? SPARE_SIGNAL : SIGPROF, real));
}

static void queue_again(int number, siginfo_t *info)
{
    /* Given a thread's own id, rt_sigqueueinfo signals its whole process, and accepts any origin. */
    if (info->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
    else
        syscall(SYS_rt_sigqueueinfo, gettid(), number, info);
}

void signals_discard_ours(void)
{
    if (!local.clock_signal)
        return;
    uint64_t wanted = signal_bit(local.clock_signal);
    siginfo_t info;
    while (syscall(SYS_rt_sigtimedwait, &wanted, &info, &(struct timespec){ 0 }, sizeof wanted) > 0)
        if (!sampler_owns(&info)) {
            queue_again(info.si_signo, &info);
            break;
        }
}

/* With all signals blocked. Returns the real mask to go on with. A thread that has to leave the spare signal
 * too is no longer sampled. */
static uint64_t leave_signal(uint64_t real)
{
    struct thread *thread = process.shared ? local.thread : NULL;
    if (thread)
        sampler_stop(thread);
    signals_discard_ours();
    real = switch_signal(local.clock_signal == SIGPROF ? SPARE_SIGNAL : 0, real);
    if (thread && local.clock_signal)
        sampler_start(thread, false);
    return real;
}

void signals_give_up_sigprof(void)
{
    uint64_t real = signals_mask(SIG_SETMASK, UINT64_MAX);
    sigprof_given_up = true;
    if (local.clock_signal == SIGPROF)
        real = leave_signal(real);
    if (atomic_exchange(&claims[0].taken, false))
        next.sigaction(SIGPROF, &claims[0].view, NULL);
    signals_mask(SIG_SETMASK, real);
}

static void forward(int number, siginfo_t *info, ucontext_t *context)
{
    struct claim *claim = claim_of(number);
    uint64_t mask = lock_claims();
    struct sigaction view = claim->view;
    if (view.sa_flags & SA_RESETHAND && has_handler(&view))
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
    if (sampler_owns(info)) {
        sampler_record(info, context);
    } else if (number == local.clock_signal && signals_view_blocks(signal_bits(&context->uc_sigmask)) &&
               !process_is_borrowed()) {
        context->uc_sigmask.__val[0] = leave_signal(signal_bits(&context->uc_sigmask));
        queue_again(number, info);
    } else {
        forward(number, info, context);
        return;
    }
    errno = saved_errno;
}

/* Returns the bit of the clock signal if it has really blocked it. */
static uint64_t reveal_mask(void)
{
    if (!local.clock_signal || !local.blocked)
        return 0;
    uint64_t bit = signal_bit(local.clock_signal), real = signals_mask(SIG_BLOCK, bit);
    if (real & bit)
        return 0;
    if (signals_view_blocks(real))
        return bit;
    signals_mask(SIG_UNBLOCK, bit);
    return 0;
}

bool signals_are_borrowed(void)
{
    pid_t pid = getpid();
    if (pid == process.pid) {
        local.borrower = 0;
    } else if (local.borrower != pid) {
        local.borrower = pid;
        reveal_mask();
        for (int i = 0; i < 2; i++)
            if (claims[i].taken)
                next.sigaction(claims[i].number, &claims[i].view, NULL);
    }
    return pid != process.pid;
}

/* Of all actions, only ignoring outlives an exec. */
uint64_t signals_reveal(bool actions)
{
    for (int i = 0; i < 2 && actions; i++)
        if (claims[i].taken && claims[i].view.sa_handler == SIG_IGN)
            next.sigaction(claims[i].number, &claims[i].view, NULL);
    return reveal_mask();
}

void signals_conceal(uint64_t revealed, bool actions)
{
    for (int i = 0; i < 2 && actions; i++)
        if (claims[i].taken && claims[i].view.sa_handler == SIG_IGN)
            install(&claims[i]);
    if (revealed)
        signals_mask(SIG_UNBLOCK, revealed);
}
