/* raw.c: syscall(), clone() and _Fork(), by which programs go around the rest of the C library. */
#include "preload/clocks/signals.h"
#include "preload/hooks/mappings.h"
#include "preload/hooks/programs.h"
#include "preload/hooks/sandbox.h"
#include "preload/hooks/wakes.h"
#include "preload/next.h"

#include <linux/seccomp.h>

/* A child with any of these is no plain copy of its parent. */
#define UNLIKE_FORK (CLONE_VM | CLONE_SETTLS)

static bool is_recorded(void)
{
    process_modes();
    return session.arena && !session.is_confined;
}

/* No fork handler runs, so the child joins here. */
static long after_fork(long child, uint64_t mask)
{
    if (child == 0)
        process_modes();
    signals_release(mask, child ? SAMPLE_HELD : 0);
    return child;
}

static pid_t hook__Fork(void)
{
    if (!is_recorded())
        return next._Fork();
    uint64_t mask = signals_hold();
    return (pid_t)after_fork(next._Fork(), mask);
}

EXPORT_SINCE(_Fork, 34);

static void expect_child(uint64_t flags)
{
    if ((flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
        process.has_raw_threads = true;
}

struct clone_start {
    int (*function)(void *);
    void *argument;
    uint64_t mask;
};

static int begin_clone(void *argument)
{
    const struct clone_start *start = argument;
    after_fork(0, start->mask);
    return start->function(start->argument);
}

EXPORT int hook_clone(int (*function)(void *), void *stack, int flags, void *argument, long e, long f,
                      long g) __asm__("clone");

int hook_clone(int (*function)(void *), void *stack, int flags, void *argument, long e, long f, long g)
{
    next_resolve();
    expect_child((unsigned)flags);
    if (flags & UNLIKE_FORK || !function || !is_recorded())
        return next.clone(function, stack, flags, argument, e, f, g);
    struct clone_start start = { function, argument, signals_hold() };
    return (int)after_fork(next.clone(begin_clone, stack, flags, &start, e, f, g), start.mask);
}

static bool is_plain_fork(long number, long a, long b)
{
    enum { FLAGS = 0, STACK = 5, LEAST_BYTES = 64 }; /* Of struct clone_args. */
    const uint64_t *arguments = (const uint64_t *)a;
    if (number == SYS_clone3)
        return arguments && b >= LEAST_BYTES && !(arguments[FLAGS] & UNLIKE_FORK) && !arguments[STACK];
    return number != SYS_clone || (!(a & UNLIKE_FORK) && !b);
}

static long exchange_action(int number, const struct kernel_action *action, struct kernel_action *old)
{
    struct sigaction wanted, before;
    if (action)
        wanted = (struct sigaction){ .sa_handler = action->handler,
                                     .sa_flags = (int)action->flags,
                                     .sa_restorer = action->restorer,
                                     .sa_mask = { { action->mask } } };
    if (sigaction(number, action ? &wanted : NULL, &before) != 0)
        return -1;
    if (old)
        *old = (struct kernel_action){ before.sa_handler, (unsigned)before.sa_flags, before.sa_restorer,
                                       signal_bits(&before.sa_mask) };
    return 0;
}

static long change_mask(int how, const uint64_t *bits, uint64_t *old)
{
    uint64_t view = signals_change_view(how, bits ? *bits : 0);
    if (old)
        *old = view;
    return 0;
}

static __attribute__((noinline)) long redirect(long number, long a, long b, long c, long d, long e, long f)
{
    bool is_whole_set = d == sizeof(uint64_t);
    bool is_about_filters =
        number == SYS_seccomp || number == SYS_prctl || number == SYS_execve || number == SYS_execveat;
    if (!is_recorded() && !is_about_filters)
        return next.syscall(number, a, b, c, d, e, f);
    switch (number) {
    case SYS_rt_sigaction:
        if (is_whole_set && ((int)a == SIGPROF || (int)a == SPARE_SIGNAL))
            return exchange_action((int)a, (const struct kernel_action *)b, (struct kernel_action *)c);
        break;
    case SYS_rt_sigprocmask: /* With a wrong first argument, it is a way to probe an address. */
        if (is_whole_set && (unsigned)a <= SIG_SETMASK && !unwind_is_calling())
            return change_mask(b ? (int)a : SIG_BLOCK, (const uint64_t *)b, (uint64_t *)c);
        break;
    case SYS_sigaltstack:
        return sigaltstack((const stack_t *)a, (stack_t *)b);
    case SYS_execve:
        return execve((const char *)a, (char **)b, (char **)c);
    case SYS_execveat:
        return hook_execveat((int)a, (const char *)b, (char **)c, (char **)d, (int)e);
    case SYS_exit_group:
        _exit((int)a);
    case SYS_seccomp: /* Wrong arguments are a way to ask what the kernel supports. */
        if ((int)a == SECCOMP_SET_MODE_FILTER ? c != 0 : (int)a == SECCOMP_SET_MODE_STRICT && !(int)b && !c)
            sandbox_expect((const struct sock_fprog *)c);
        break;
    case SYS_prctl:
        return sandbox_prctl((int)a, b, c, d, e);
    default:
        if (is_plain_fork(number, a, b)) {
            uint64_t mask = signals_hold();
            return after_fork(next.syscall(number, a, b, c, d, e, f), mask);
        }
    }
    return next.syscall(number, a, b, c, d, e, f);
}

/* Every other call is a jump, and does not start the library: allocators make some while they start. */
EXPORT long hook_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (unlikely(!next.syscall))
        next_resolve();
    switch (number) {
#ifdef SYS_fork
    case SYS_fork:
#endif
    case SYS_clone:
    case SYS_clone3:
    case SYS_execve:
    case SYS_execveat:
    case SYS_exit_group:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_sigaltstack:
    case SYS_seccomp:
        return redirect(number, a, b, c, d, e, f);
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
        return mappings_syscall(number, a, b, c, d, e, f);
    case SYS_futex:
        return wakes_syscall(number, a, b, c, d, e, f);
    case SYS_prctl:
        if ((int)a == PR_SET_SECCOMP)
            return redirect(number, a, b, c, d, e, f);
    }
    return next.syscall(number, a, b, c, d, e, f);
}
