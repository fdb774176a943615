#include "preload/hooks/sandbox.h"

#include "common/protocol/filter.h"
#include "preload/clocks/signals.h"
#include "preload/next.h"
#include "preload/session/session.h"
#include "preload/session/tracer.h"
#include "preload/unwind/start.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>

#ifdef __aarch64__
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_ARCH AUDIT_ARCH_X86_64
#endif

enum {
    ENTRY_BYTES = sizeof SESSION_VARIABLE + SESSION_TEXT_BYTES,
    ENTRY_WORDS = ENTRY_BYTES / sizeof(char *) + 1
};

/* A vfork child that has installed a filter in our way. It must leave its parent's state as it is. */
static _Thread_local pid_t confined_vfork_child __attribute__((tls_model("initial-exec")));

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

static bool allows(const struct sock_fprog *filter, const struct own_call *own)
{
    if (!filter)
        return false;
    struct seccomp_data call = { .nr = own->number, .arch = OWN_ARCH };
    for (int i = 0; i < 4; i++)
        call.args[i] = own->arguments[i];
    uint32_t answer = run_filter(filter, &call);
    return answer == SECCOMP_RET_ALLOW || answer == SECCOMP_RET_LOG ||
           (answer == SECCOMP_RET_ERRNO && own->use != USE_VITAL);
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

static void withdraw(void)
{
    session_withdraw();
    if (process.shared)
        process.shared->is_confined = true;
    signals_withdraw();
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + SECOND;
    for (const struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        while (thread != local.thread && is_in_a_tick(thread->tid) && clock_ns(CLOCK_MONOTONIC) < limit_ns)
            syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = MILLISECOND / 5 }, NULL);
}

static bool sets(const char *entry, const char *prefix)
{
    return strncmp(entry, prefix, strlen(prefix)) == 0;
}

static bool vfork_child_is_confined(void)
{
    return confined_vfork_child && !session.is_confined && confined_vfork_child == getpid();
}

/* `old` is the session's entry as it stands, or NULL. `entry` has ENTRY_BYTES. */
static char *write_entry(char *entry, const char *old)
{
    bool may_join =
        old && !session.is_confined && !(filter_lost_uses & USES_OF_A_START) && !vfork_child_is_confined();
    if (!may_join || strcmp(old, SESSION_VARIABLE "=" SESSION_CONFINED) == 0)
        return SESSION_VARIABLE "=" SESSION_CONFINED;
    memmove(entry, old, strnlen(old, ENTRY_BYTES - 1) + 1);
    entry[ENTRY_BYTES - 1] = '\0';
    filter_bequeath(entry + sizeof SESSION_VARIABLE, SESSION_TEXT_BYTES);
    return entry;
}

size_t sandbox_room_to_warn(char *const *environment)
{
    if (!environment || (!filter_lost_uses && !session.is_confined && !vfork_child_is_confined()))
        return 0;
    size_t count = 0;
    while (environment[count])
        count++;
    return ENTRY_WORDS + count + 2;
}

char *const *sandbox_warn(char *const *environment, char **room, size_t room_count)
{
    if (!room_count)
        return environment;
    char **warned = room + ENTRY_WORDS;
    bool has_session = false, would_launch = false;
    size_t count = 0;
    for (char *entry; ENTRY_WORDS + count + 2 < room_count && (entry = environment[count]); count++) {
        bool is_session = sets(entry, SESSION_VARIABLE "=");
        warned[count] = is_session && !has_session ? write_entry((char *)room, entry) : entry;
        has_session |= is_session;
        would_launch |=
            sets(entry, "RINGPROF_MODE=") || (sets(entry, "LD_PRELOAD=") && strstr(entry, "ringprof"));
    }
    /* Otherwise it finds out for itself, as the first program does. */
    if (!has_session && would_launch &&
        (session.is_confined || filter_lost_uses & (USES_OF_A_START | USE_LAUNCHING)))
        warned[count++] = write_entry((char *)room, NULL);
    warned[count] = NULL;
    return warned;
}

void sandbox_expect(const struct sock_fprog *filter)
{
    uint32_t modes = process_modes() | session.settings.modes, lost = 0;
    for (size_t i = 0; i < own_call_count; i++)
        lost |= allows(filter, &own_calls[i]) ? 0 : own_calls[i].use & USES_OF_THE_LIBRARY;
    if (!lost)
        return;
    if (session.arena && signals_in_vfork_child()) {
        confined_vfork_child = lost & ~USE_LAUNCHING ? getpid() : confined_vfork_child;
        return;
    }

    int saved_errno = errno;
    if (lost & (USE_VITAL | USE_RECORDING | (modes & MODES_SAMPLED ? USE_SAMPLING : 0)) &&
        !session.is_confined) {
        if (session.arena)
            withdraw();
        session.is_confined = true;
    }
    for (size_t i = 0; i < own_call_count; i++)
        if (own_calls[i].use & lost && !allows(filter, &own_calls[i]))
            filter_forbid(&own_calls[i]);

    /* system() and popen() pass this environment on where no hook sees it. */
    static char own_entry[ENTRY_BYTES];
    for (char **entry = environ; entry && *entry; entry++)
        if (sets(*entry, SESSION_VARIABLE "="))
            *entry = write_entry(own_entry, *entry);
    errno = saved_errno;
}

int sandbox_prctl(int option, long mode, long filter, long d, long e)
{
    next_resolve();
    if (option == PR_SET_SECCOMP && (int)mode == SECCOMP_MODE_STRICT)
        sandbox_expect(NULL);
    else if (option == PR_SET_SECCOMP && filter)
        sandbox_expect((const struct sock_fprog *)filter);
    if (option != PR_SET_PTRACER)
        return next.prctl(option, mode, filter, d, e);
    int result = next.prctl(option, mode, filter, d, e);
    if (result == 0)
        tracer_note_choice(mode != 0);
    return result;
}

EXPORT __typeof__(sandbox_prctl) hook_prctl __asm__("prctl") __attribute__((alias("sandbox_prctl")));

EXPORT int mincore(void *address, size_t bytes, unsigned char *resident)
{
    next_resolve();
    if (!unwind_is_initialising())
        return next.mincore(address, bytes, resident);
    *resident = 1;
    return 0;
}
