#include "preload/hooks/sandbox.h"

#include "preload/next.h"
#include "preload/safe/sampler.h"
#include "preload/safe/signals.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __aarch64__
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_ARCH AUDIT_ARCH_X86_64
#endif

/* What recording and joining call, with the arguments that filters look at. Only some may not fail. */
static const struct need {
    int number;
    bool is_vital;
    uint32_t arguments[4];
} needs[] = {
    { SYS_rt_sigreturn, .is_vital = true },
    { SYS_rt_sigprocmask, .is_vital = true },
    { SYS_rt_sigaction, .is_vital = true },
    { SYS_getpid, .is_vital = true },
    { SYS_clock_gettime, .arguments = { CLOCK_THREAD_CPUTIME_ID } },
    { SYS_clock_gettime, .arguments = { -4 } },
    { SYS_futex, .arguments = { 0, FUTEX_WAIT } },
    { SYS_futex, .arguments = { 0, FUTEX_WAKE } },
    { SYS_prctl, .arguments = { PR_GET_NAME } },
    { SYS_prctl, .arguments = { PR_SET_PTRACER } },
    { SYS_madvise, .arguments = { 0, 0, MADV_DONTFORK } },
    { SYS_mmap, .arguments = { 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK } },
    { .number = SYS_mprotect },
    { .number = SYS_mremap },
    { .number = SYS_munmap },
    { .number = SYS_gettid },
    { .number = SYS_getppid },
    { .number = SYS_tgkill },
    { .number = SYS_getrusage },
    { .number = SYS_getcwd },
    { .number = SYS_newfstatat },
    { .number = SYS_sigaltstack },
    { .number = SYS_rt_sigtimedwait },
    { .number = SYS_flock },
    { .number = SYS_prlimit64 },
    { .number = SYS_timer_create },
    { .number = SYS_timer_settime },
    { .number = SYS_timer_delete },
};

static bool holds(const struct sock_filter *jump, uint32_t value)
{
    int test = BPF_OP(jump->code);
    return test == BPF_JEQ   ? value == jump->k
           : test == BPF_JGT ? value > jump->k
           : test == BPF_JGE ? value >= jump->k
                             : value & jump->k;
}

/* Knows the instructions that filters are made of in practice. Any other counts as the worst answer. */
static uint32_t run_filter(const struct sock_fprog *filter, const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (size_t at = 0; at < filter->len; at++) {
        const struct sock_filter *step = &filter->filter[at];
        if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k <= sizeof *call - sizeof value)
            memcpy(&value, (const char *)call + step->k, sizeof value);
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step->k;
        else if (step->code == (BPF_JMP | BPF_JA))
            at += step->k;
        else if (BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K)
            at += holds(step, value) ? step->jt : step->jf;
        else
            return step->code == (BPF_RET | BPF_K) ? step->k & SECCOMP_RET_ACTION_FULL : SECCOMP_RET_KILL;
    }
    return SECCOMP_RET_KILL;
}

static bool allows(const struct sock_fprog *filter, const struct need *need)
{
    struct seccomp_data call = { .nr = need->number, .arch = OWN_ARCH };
    for (int i = 0; i < 4; i++)
        call.args[i] = (int32_t)need->arguments[i];
    uint32_t answer = run_filter(filter, &call);
    return answer == SECCOMP_RET_ALLOW || answer == SECCOMP_RET_LOG ||
           (answer == SECCOMP_RET_ERRNO && !need->is_vital);
}

/* A thread often loses the processor at a tick, with our signal on its way or our handler half done. */
static bool is_in_a_tick(pid_t tid)
{
    char text[4096];
    snprintf(text, sizeof text, "/proc/self/task/%d/status", tid);
    text_read(text, text, sizeof text);
    const char *pending = strstr(text, "SigPnd:"), *blocked = strstr(text, "SigBlk:");
    uint64_t ours = signal_bit(SIGPROF) | signal_bit(SPARE_SIGNAL);
    return pending && blocked && strstr(text, "State:\tR") &&
           (strtoull(pending + 7, NULL, 16) & ours || (strtoull(blocked + 7, NULL, 16) & ours) == ours);
}

/* Stops recording this process and its children for good. */
static void withdraw(void)
{
    if (!session.arena || session.is_confined || process_is_borrowed())
        return;
    int saved_errno = errno;
    session.is_confined = true;
    process_stop_recording();
    if (process.shared)
        process.shared->is_confined = true;
    for (struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        sampler_stop(thread);
    signals_withdraw();
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + SECOND;
    for (const struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        while (thread != local.thread && is_in_a_tick(thread->tid) && clock_ns(CLOCK_MONOTONIC) < limit_ns)
            usleep(200);

    /* The filter will hold for the programs that this one starts, so they must not try to join. */
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, SESSION_VARIABLE "=", sizeof SESSION_VARIABLE) == 0)
            *entry = SESSION_VARIABLE "=" SESSION_CONFINED;
    errno = saved_errno;
}

void sandbox_expect(const struct sock_fprog *filter)
{
    process_modes();
    for (size_t i = 0; session.arena && i < sizeof needs / sizeof *needs; i++)
        if (!filter || !allows(filter, &needs[i])) {
            withdraw();
            return;
        }
}

EXPORT int hook_prctl(int option, long mode, long filter, long d, long e) __asm__("prctl");

int hook_prctl(int option, long mode, long filter, long d, long e)
{
    next_resolve();
    if (option == PR_SET_SECCOMP && (int)mode == SECCOMP_MODE_STRICT)
        sandbox_expect(NULL);
    else if (option == PR_SET_SECCOMP && filter)
        sandbox_expect((const struct sock_fprog *)filter);
    return next.prctl(option, mode, filter, d, e);
}
