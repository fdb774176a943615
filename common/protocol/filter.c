#include "common/protocol/filter.h"

#include "common/base/system.h"
#include "common/protocol/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define ROW(call, call_use, ...) { #call, SYS_##call, call_use, { __VA_ARGS__ } },
const struct own_call own_calls[] = { OWN_CALLS(ROW) };

enum { COUNT = sizeof own_calls / sizeof *own_calls };
const size_t own_call_count = COUNT;

/* A new program is recorded without these. Each has a bit in the session's text. */
enum { USES_BEQUEATHED = USE_SAMPLING | USE_EXTRA | USE_SOCKET };
#define ONE_IF_BEQUEATHED(call, use, ...) !!((use) & (int)USES_BEQUEATHED) + /* NOLINT: a term of a sum. */
_Static_assert(OWN_CALLS(ONE_IF_BEQUEATHED) 0 <= 64, "too many for one word");

_Atomic uint32_t filter_lost_uses;
static _Atomic bool is_forbidden[COUNT];

void filter_forbid(const struct own_call *call)
{
    is_forbidden[call - own_calls] = true;
    filter_lost_uses |= call->use;
}

const struct own_call *filter_find_forbidden(uint32_t uses)
{
    for (size_t i = 0; i < COUNT; i++)
        if (is_forbidden[i] && own_calls[i].use & uses)
            return &own_calls[i];
    return NULL;
}

bool filter_skips(long number, long first, long third)
{
    if ((number == SYS_openat && filter_lost_uses & USE_FILES) ||
        (number == SYS_timer_create && filter_lost_uses & USE_SAMPLING))
        return true;
    for (size_t i = 0; i < COUNT; i++) {
        const struct own_call *call = &own_calls[i];
        if (call->number == number && is_forbidden[i] &&
            call->use & (USE_RECORDING | USE_SAMPLING | USE_EXTRA) &&
            (number != SYS_prctl || call->arguments[0] == (int)first) &&
            (number != SYS_madvise || call->arguments[2] == (int)third))
            return true;
    }
    return false;
}

bool filter_is_installed(void)
{
    static const char none[] = "\nSeccomp:\t0";
    char text[4096];
    /* Without /proc, or with a list of groups that fills the text, there may be one. */
    return !text_read("/proc/self/status", text, sizeof text) || !strstr(text, none);
}

/* Leaves in `*next` the row that killed it. */
static __attribute__((noreturn)) void try_calls(uint32_t uses, volatile size_t *next, volatile bool *may_hide)
{
    signals_mask(SIG_SETMASK, UINT64_MAX); /* No handler of the program's may run here. */
    syscall(SYS_prlimit64, 0, RLIMIT_CORE, &(struct rlimit){ 0, 0 }, NULL);
    if (*may_hide) { /* A core dump that goes to a pipe knows no limit. */
        *may_hide = false;
        syscall(SYS_prctl, PR_SET_DUMPABLE, 0L);
        *may_hide = true;
    }
    for (size_t i = *next + 1; (*next = i) < COUNT; i++) {
        const struct own_call *call = &own_calls[i];
        const int32_t *given = call->arguments;
        if (call->use & uses && call->number != SYS_rt_sigreturn && call->number != SYS_clone &&
            call->number != SYS_exit)
            syscall(call->number, (long)given[0], (long)given[1], (long)given[2], (long)given[3], 0L, 0L);
    }
    syscall(SYS_exit_group, 0);
    __builtin_unreachable();
}

void filter_probe(uint32_t uses)
{
    static uint32_t probed_uses;
    uses &= ~probed_uses;
    probed_uses |= uses;
    if (!uses || filter_lost_uses & (USES_OF_A_START | USE_LAUNCHING) || !filter_is_installed())
        return;
    struct progress {
        size_t row;
        bool may_hide;
    } *progress = (struct progress *)syscall(SYS_mmap, NULL, sizeof *progress, PROT_READ | PROT_WRITE,
                                             MAP_SHARED | MAP_ANONYMOUS, -1, 0L);
    if (progress == MAP_FAILED)
        return;
    *progress = (struct progress){ .row = SIZE_MAX, .may_hide = true };
    while (progress->row != COUNT) {
        struct progress before = *progress;
        long child =
            syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L); /* With no exit signal, wait() does not see it. */
        if (child == 0)
            try_calls(uses, &progress->row, &progress->may_hide);
        if (child < 0 || TEMP_FAILURE_RETRY(syscall(SYS_wait4, child, NULL, __WALL, NULL)) < 0 ||
            (progress->row == before.row && progress->may_hide == before.may_hide))
            break;
        if (progress->row != before.row && progress->row < COUNT)
            filter_forbid(&own_calls[progress->row]);
    }
    syscall(SYS_munmap, progress, sizeof *progress);
}

bool filter_spares(long number)
{
    filter_probe(USE_COLLECTOR);
    for (size_t i = 0; i < COUNT; i++)
        if (own_calls[i].number == number && is_forbidden[i])
            return false;
    return true;
}

void filter_bequeath(char *session, size_t size)
{
    uint64_t bits = 0;
    for (size_t i = 0, bit = 0; i < COUNT; i++)
        if (own_calls[i].use & USES_BEQUEATHED)
            bits |= (uint64_t)is_forbidden[i] << bit++;
    size_t length = strcspn(session, "-");
    if (bits && length)
        snprintf(session + length, size - length, "-%" PRIx64, bits);
}

void filter_inherit(const char *session)
{
    const char *dash = strchr(session, '-');
    uint64_t bits = dash ? strtoull(dash + 1, NULL, 16) : 0;
    for (size_t i = 0; i < COUNT && bits; i++) {
        if (!(own_calls[i].use & USES_BEQUEATHED))
            continue;
        if (bits & 1)
            filter_forbid(&own_calls[i]);
        bits >>= 1;
    }
}
