#include "collector/monitors/monitor.h"

#include "collector/monitors/compile.h"
#include "collector/shared/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { MAX_BACKLOG = 32 << 20, PIPE_BYTES = 1 << 20, ERRORS_BYTES = 4096, HANG_S = 5, NAMING_S = 120 };

/* Well below the time after which a program stops waiting for the collector, and loses events. */
#define FULL_LIMIT_NS (500 * MILLISECOND)

static enum stage stage_of(const struct monitor *monitor)
{
    uint32_t stage = monitor->status->stage;
    return stage < STAGE_COUNT ? stage : STAGE_FILTERING;
}

static void close_events(struct monitor *monitor)
{
    if (monitor->events_fd >= 0)
        close(monitor->events_fd);
    monitor->events_fd = -1;
    array_free(&monitor->backlog);
    monitor->sent = 0;
}

static char *describe(const struct monitor *monitor, const char *what)
{
    static const char *const places[STAGE_COUNT] = {
        [STAGE_LOADING] = " while it was loaded",
        [STAGE_INITIALIZING] = " in monitor_initialize",
        [STAGE_FILTERING] = " in monitor_filter",
        [STAGE_NAMING] = " while a stack was named",
        [STAGE_POST_PROCESSING] = " in monitor_post_process",
    };
    char said[256] = "";
    if (pread(monitor->errors_fd, said, sizeof said - 1, 0) > 0)
        said[strcspn(said, "\n")] = '\0';
    return xasprintf("%s%s, at event %" PRIu64 "%s%s", what, places[stage_of(monitor)] ?: "",
                     monitor->status->events, *said ? "; it said: " : "", said);
}

static void stop(struct monitor *monitor, const char *what)
{
    monitor->fault = describe(monitor, what);
    kill(monitor->pid, SIGKILL);
    waitpid(monitor->pid, NULL, 0);
    monitor->pid = 0;
    close_events(monitor);
}

static void take_ending(struct monitor *monitor, int status)
{
    char what[64];
    if (WIFSIGNALED(status))
        snprintf(what, sizeof what, "crashed with SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT");
    else
        snprintf(what, sizeof what, "exited with status %d", WEXITSTATUS(status));
    if (stage_of(monitor) == STAGE_INCOMPLETE)
        monitor->fault = xasprintf("lacks the function %.64s", monitor->status->problem);
    else if (stage_of(monitor) != STAGE_DONE)
        monitor->fault = describe(monitor, what);
    monitor->pid = 0;
    close_events(monitor);
}

static void check(struct monitor *monitor)
{
    int status;
    if (!monitor->pid)
        return;
    if (waitpid(monitor->pid, &status, WNOHANG) == monitor->pid) {
        take_ending(monitor, status);
        return;
    }
    /* Naming is part of a call, so it alone is no progress, but it may take long. */
    enum stage stage = stage_of(monitor);
    uint64_t progress = 2 * monitor->status->events + (stage == STAGE_POST_PROCESSING);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    bool is_idle = stage == STAGE_WAITING && monitor->events_fd >= 0 && !monitor->backlog.count;
    if (is_idle || (stage != STAGE_NAMING && progress != monitor->progress)) {
        monitor->progress = progress;
        monitor->progress_ns = now_ns;
    }
    if (stage == STAGE_NAMING && now_ns - monitor->naming_ns < NAMING_S * SECOND)
        monitor->progress_ns = now_ns;
    else if (stage != STAGE_NAMING)
        monitor->naming_ns = now_ns;
    if (now_ns - monitor->progress_ns > HANG_S * SECOND)
        stop(monitor, "hung and was stopped");
}

static __attribute__((noreturn)) void become_host(const struct monitor *monitor, int events, const char *object)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "ringprof-monitor");
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    int result = fcntl(monitor->result_fd, F_DUPFD, WIRE_RESULT_FD + 1);
    dup2(monitor->errors_fd, STDERR_FILENO);
    dup2(events, WIRE_EVENTS_FD);
    dup2(result, WIRE_RESULT_FD);
    closefrom(WIRE_RESULT_FD + 1);
    host_run(object, monitor->status);
}

static bool spawn(struct monitor *monitor, const char *object, struct error *err)
{
    int ends[2];
    monitor->status =
        mmap(NULL, sizeof *monitor->status, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    monitor->result_fd = memfd_create("result", MFD_CLOEXEC);
    monitor->errors_fd = memfd_create("errors", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (monitor->status == MAP_FAILED || monitor->result_fd < 0 ||
        ftruncate(monitor->errors_fd, ERRORS_BYTES) != 0 ||
        fcntl(monitor->errors_fd, F_ADD_SEALS, F_SEAL_GROW) != 0 || pipe2(ends, O_CLOEXEC) != 0 ||
        (monitor->pid = fork()) < 0)
        return error_set(err, "cannot start it: %s", strerror(errno));
    if (!monitor->pid)
        become_host(monitor, ends[0], object);
    close(ends[0]);
    monitor->events_fd = ends[1];
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES);

    monitor->progress_ns = clock_ns(CLOCK_MONOTONIC);
    for (; monitor->pid && stage_of(monitor) == STAGE_LOADING; check(monitor))
        futex_wait(&monitor->status->stage, STAGE_LOADING, 10 * MILLISECOND);
    return stage_of(monitor) != STAGE_UNLOADABLE ||
           error_set(err, "cannot load it: %.500s", monitor->status->problem);
}

bool monitor_open(struct monitor *monitor, const char *file, const char *collector, struct error *err)
{
    *monitor = (struct monitor){ .name = xstrdup(basename(file)) };
    struct monitor_object object;
    if (!monitor_compile(file, collector, &object, err))
        return false;
    bool ok = spawn(monitor, object.path, err);
    if (object.is_temporary)
        unlink(object.path);
    return ok;
}

/* Returns how much the pipe took. */
static size_t offer(struct monitor *monitor, const void *bytes, size_t size)
{
    ssize_t taken = write(monitor->events_fd, bytes, size);
    if (taken < 0 && errno == EPIPE)
        close_events(monitor);
    return taken > 0 ? taken : 0;
}

static void send_backlog(struct monitor *monitor, int wait_ms)
{
    if (!monitor->backlog.count)
        return;
    if (wait_ms)
        poll(&(struct pollfd){ .fd = monitor->events_fd, .events = POLLOUT }, 1, wait_ms);
    size_t taken = offer(monitor, monitor->backlog.items + monitor->sent, monitor->backlog.count - monitor->sent);
    monitor->sent += taken;
    if (taken && monitor->sent >= monitor->backlog.count / 2) {
        monitor->backlog.count -= monitor->sent;
        memmove(monitor->backlog.items, monitor->backlog.items + monitor->sent, monitor->backlog.count);
        monitor->sent = 0;
    }
}

void monitor_send(struct monitor *monitor, const void *bytes, size_t size)
{
    send_backlog(monitor, 0);
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + FULL_LIMIT_NS;
    while (monitor->backlog.count - monitor->sent > MAX_BACKLOG) {
        bool is_late = clock_ns(CLOCK_MONOTONIC) > limit_ns;
        send_backlog(monitor, 10);
        if (is_late && monitor->backlog.count - monitor->sent > MAX_BACKLOG)
            stop(monitor, "hung, or was too slow to keep up, and was stopped");
    }
    size_t taken = monitor->events_fd < 0 || monitor->backlog.count ? 0 : offer(monitor, bytes, size);
    if (monitor->events_fd < 0 || taken == size)
        return;
    array_reserve(&monitor->backlog, monitor->backlog.count + size - taken);
    memcpy(monitor->backlog.items + monitor->backlog.count, (const char *)bytes + taken, size - taken);
    monitor->backlog.count += size - taken;
}

void monitor_tend(struct monitor *monitor)
{
    send_backlog(monitor, 0);
    check(monitor);
}

void monitor_wait(struct monitor *monitor)
{
    for (; monitor->backlog.count; check(monitor))
        send_backlog(monitor, 10);
    close_events(monitor);
    for (; monitor->pid; check(monitor))
        usleep(500);
}
