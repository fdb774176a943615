/* scope.c: asks the collector for a profile of this process from one call to another, and prints it. */
#include "common/protocol/filter.h"
#include "preload/api/api.h"
#include "preload/api/clocks.h"
#include "preload/rebind/rebind.h"
#include "preload/session/session.h"
#include "preload/session/tracer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

static _Atomic pid_t active_in; /* A pid, so that a fork's child is in no scope. */

static struct {
    _Atomic bool is_open; /* In the collector. */
    bool has_clocks;
    clockid_t clock;
    int64_t start_cpu_ns;
} scope;

static int parse(const char *list, uint32_t *modes)
{
    struct bytes bad;
    if (modes_parse(list ? list : "", modes, &bad))
        return 0;
    return api_fail("Bad profiling mode: \"%.*s\"", (int)bad.size, (const char *)bad.data);
}

int scope_check_mode(const char *mode)
{
    return parse(mode, &(uint32_t){ 0 });
}

static const char *open_scope(uint32_t modes)
{
    if (modes & MODE_LEAKS)
        return "leaks can be looked for only in a whole run, as by `ringprof record -m leaks`";
    if (modes & MODE_FAULTS)
        return "page faults can be recorded only for a whole run, as by `ringprof record -m faults`";
    if (filter_lost_uses & USE_SOCKET)
        return "a seccomp filter forbids the collector's socket";
    const char *problem = process.shared ? NULL : process_join_for_scopes();
    if (problem)
        return problem;
    if (!process.shared || !session_thread())
        return "this process is left out of the recording";
    if (modes & MODES_SAMPLED && session.settings.safe_timer == SAFE_TIMER_NONE)
        return "on this kernel a CPU timer would make calls such as poll() fail with EINTR";
    process.possible_modes |= modes;
    rebind_prepare(modes);
    if (modes & MODES_WAITS)
        tracer_name_collector();
    process.shared->scope = (struct shared_scope){ .modes = modes, .tid = local.thread->tid };
    if (socket_request(session.text, CONTROL_SCOPE, NULL) != 0) {
        process.shared->scope.modes = 0;
        return "the collector does not answer";
    }
    scope.is_open = true;
    scope.has_clocks = modes & MODES_SAMPLED && !(session.settings.modes & MODES_SAMPLED);
    if (scope.has_clocks)
        clocks_start(modes & MODES_SAMPLED & ~MODE_TIME_THREAD);
    scope.clock = CLOCK_PROCESS_CPUTIME_ID;
    if (!(modes & MODE_TIME))
        pthread_getcpuclockid(pthread_self(), &scope.clock);
    scope.start_cpu_ns = clock_ns(scope.clock);
    return NULL;
}

static bool write_to_stderr(const char *text, ssize_t size)
{
    for (ssize_t done = 0, written; done < size; done += written)
        if ((written = TEMP_FAILURE_RETRY(syscall(SYS_write, STDERR_FILENO, text + done, size - done))) <= 0)
            return false;
    return true;
}

static void copy_to_stderr(int fd)
{
    char text[1024];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, text, sizeof text))) > 0;)
        if (!write_to_stderr(text, size))
            return;
}

static void complain(const char *problem)
{
    char text[1024];
    snprintf(text, sizeof text, "ringprof: this call is not profiled: %.900s\n", problem);
    write_to_stderr(text, (ssize_t)strlen(text));
}

static const char *close_scope(void)
{
    int64_t used_ns = clock_ns(scope.clock) - scope.start_cpu_ns;
    if (scope.has_clocks)
        clocks_stop();
    process.shared->scope = (struct shared_scope){ .used_ns = used_ns > 0 ? used_ns : 0 };
    int listing;
    if (socket_request(session.text, CONTROL_SCOPE, &listing) != 0 || listing < 0)
        return "the collector sent no listing";
    copy_to_stderr(listing);
    close(listing);
    return NULL;
}

/* Opens the scope, or with no modes closes it, as our own work, which nothing may cancel. */
static void set_scope(uint32_t modes)
{
    if (session.is_confined) /* Even a message might be forbidden. */
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    uint8_t before = inside_enter(INSIDE_US);
    const char *problem = modes ? open_scope(modes) : close_scope();
    if (problem)
        complain(problem);
    inside_leave(before);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

/* A filter may forbid even getpid(). */
static pid_t own_pid(void)
{
    return session.is_confined ? active_in ?: INT_MAX : getpid();
}

static int begin(uint32_t modes)
{
    process_modes();
    pid_t pid = own_pid();
    if (atomic_exchange(&active_in, pid) == pid)
        return api_fail("Profiling is currently active");
    scope.is_open = false;
    if (modes)
        set_scope(modes);
    return 0;
}

static bool end(void)
{
    process_modes();
    if (active_in != own_pid())
        return false;
    if (atomic_exchange(&scope.is_open, false))
        set_scope(0);
    active_in = 0;
    return true;
}

int scope_start(const char *mode)
{
    uint32_t modes;
    return parse(mode, &modes) ?: begin(modes);
}

int scope_stop(void)
{
    return end() ? 0 : api_fail("Profiling is not active");
}

/* An exception, or the end of the thread, is leaving the call. A cleanup attribute would do the same, but
 * every profiled program would then have to load libgcc_s. */
static __attribute__((used)) _Unwind_Reason_Code scope_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        end();
    return _URC_CONTINUE_UNWIND;
}

static __attribute__((noinline)) void call_guarded(void (*function)(void *), void *argument)
{
    function(argument);
    __asm__ volatile(".cfi_personality 0x1b, scope_personality" ::: "memory");
}

int scope_call(const char *mode, void (*function)(void *), void *argument)
{
    uint32_t modes;
    if (parse(mode, &modes) != 0 || (modes && begin(modes) != 0))
        return -1;
    if (!modes) {
        function(argument);
        return 0;
    }
    call_guarded(function, argument);
    end();
    return 0;
}

/* A program that exits inside a scope still gets its listing. */
static __attribute__((destructor)) void end_at_exit(void)
{
    if (active_in)
        end();
}
