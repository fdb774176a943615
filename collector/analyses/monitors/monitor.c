#include "collector/analyses/monitors/monitor.h"

#include "collector/analyses/monitors/compile.h"
#include "collector/system/kernel.h"
#include "common/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { MAX_BACKLOG = 1 << 20, ERRORS_BYTES = 4096, HANG_S = 5, NAMING_S = 120 };

/* Well below the time after which a program stops waiting for the collector, and loses events. */
#define FULL_LIMIT_NS (500 * MILLISECOND)

static enum host_stage stage_of(const struct monitor *monitor)
{
    uint32_t stage = monitor->wire->stage;
    return stage < STAGE_COUNT ? stage : STAGE_FILTERING;
}

static void stop_feeding(struct monitor *monitor)
{
    monitor->is_fed = false;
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
    return text_format("%s%s, at event %" PRIu64 "%s%s", what, places[stage_of(monitor)] ?: "",
                       monitor->wire->events, *said ? "; it said: " : "", said);
}

static void stop(struct monitor *monitor, const char *what)
{
    monitor->fault = describe(monitor, what);
    kill(monitor->pid, SIGKILL);
    waitpid(monitor->pid, NULL, 0);
    monitor->pid = 0;
    stop_feeding(monitor);
}

static void take_ending(struct monitor *monitor, int status)
{
    char what[64];
    if (WIFSIGNALED(status))
        snprintf(what, sizeof what, "crashed with SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT");
    else
        snprintf(what, sizeof what, "exited with status %d", WEXITSTATUS(status));
    if (stage_of(monitor) == STAGE_INCOMPLETE)
        monitor->fault = text_format("lacks the function %.64s", monitor->wire->problem);
    else if (stage_of(monitor) != STAGE_DONE)
        monitor->fault = describe(monitor, what);
    monitor->pid = 0;
    stop_feeding(monitor);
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
    enum host_stage stage = stage_of(monitor);
    uint64_t progress = 2 * monitor->wire->events + (stage == STAGE_POST_PROCESSING);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    bool is_idle = stage == STAGE_WAITING && monitor->is_fed && !monitor->backlog.count;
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

static __attribute__((noreturn)) void become_host(const struct monitor *monitor, const char *object)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "ringprof-monitor");
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    dup2(monitor->errors_fd, STDERR_FILENO);
    dup2(monitor->result_fd, WIRE_RESULT_FD);
    close_from(WIRE_RESULT_FD + 1);
    host_run(object, monitor->wire);
}

static bool spawn(struct monitor *monitor, const char *object, struct error *err)
{
    monitor->wire =
        mmap(NULL, sizeof *monitor->wire, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    monitor->result_fd = kernel_memory_file("result", false);
    monitor->errors_fd = kernel_memory_file("errors", false);
    if (monitor->wire == MAP_FAILED || monitor->result_fd < 0 ||
        ftruncate(monitor->errors_fd, ERRORS_BYTES) != 0 || !kernel_seal(monitor->errors_fd, F_SEAL_GROW) ||
        (monitor->pid = fork()) < 0)
        return error_set(err, "cannot start it: %s", strerror(errno));
    if (!monitor->pid)
        become_host(monitor, object);
    monitor->is_fed = true;

    monitor->progress_ns = clock_ns(CLOCK_MONOTONIC);
    for (; monitor->pid && stage_of(monitor) == STAGE_LOADING; check(monitor))
        futex_wait(&monitor->wire->stage, STAGE_LOADING, 10 * MILLISECOND);
    return stage_of(monitor) != STAGE_UNLOADABLE ||
           error_set(err, "cannot load it: %.500s", monitor->wire->problem);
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

/* Returns how many the ring took. */
static size_t offer(struct monitor *monitor, const struct wire_record *records, size_t count)
{
    struct wire *wire = monitor->wire;
    uint32_t used = MIN(monitor->head - wire->tail, WIRE_RING_RECORDS),
             at = monitor->head % WIRE_RING_RECORDS;
    size_t taken = MIN(count, WIRE_RING_RECORDS - used), first = MIN(taken, WIRE_RING_RECORDS - at);
    memcpy(wire->ring + at, records, first * sizeof *records);
    memcpy(wire->ring, records + first, (taken - first) * sizeof *records);
    wire->head = monitor->head += taken;
    return taken;
}

static void wake(struct monitor *monitor)
{
    if (monitor->woken_head != monitor->head)
        futex_wake(&monitor->wire->head);
    monitor->woken_head = monitor->head;
}

static size_t backlog_of(const struct monitor *monitor)
{
    return monitor->backlog.count - monitor->sent;
}

static void send_backlog(struct monitor *monitor)
{
    if (stage_of(monitor) >= STAGE_POST_PROCESSING)
        stop_feeding(monitor);
    if (!backlog_of(monitor))
        return;
    monitor->sent += offer(monitor, monitor->backlog.items + monitor->sent, backlog_of(monitor));
    if (monitor->sent >= backlog_of(monitor)) {
        memmove(monitor->backlog.items, monitor->backlog.items + monitor->sent,
                backlog_of(monitor) * sizeof *monitor->backlog.items);
        monitor->backlog.count -= monitor->sent;
        monitor->sent = 0;
    }
}

static void wait_for_room(struct monitor *monitor)
{
    wake(monitor);
    monitor->wire->collector_waits = true;
    futex_wait(&monitor->wire->tail, monitor->head - WIRE_RING_RECORDS, 10 * MILLISECOND);
    monitor->wire->collector_waits = false;
    check(monitor);
    send_backlog(monitor);
}

void monitor_send(struct monitor *monitor, const struct wire_record *records, size_t count)
{
    send_backlog(monitor);
    for (int64_t limit_ns = 0; backlog_of(monitor) > MAX_BACKLOG;) {
        limit_ns = limit_ns ?: clock_ns(CLOCK_MONOTONIC) + FULL_LIMIT_NS;
        bool is_late = clock_ns(CLOCK_MONOTONIC) > limit_ns;
        wait_for_room(monitor);
        if (is_late && backlog_of(monitor) > MAX_BACKLOG)
            stop(monitor, "hung, or was too slow to keep up, and was stopped");
    }
    if (!monitor->is_fed)
        return;
    size_t taken = backlog_of(monitor) ? 0 : offer(monitor, records, count);
    if (monitor->head - monitor->woken_head >= WIRE_RING_RECORDS / 4)
        wake(monitor);
    if (taken == count)
        return;
    array_reserve(&monitor->backlog, monitor->backlog.count + count - taken);
    memcpy(monitor->backlog.items + monitor->backlog.count, records + taken,
           (count - taken) * sizeof *records);
    monitor->backlog.count += count - taken;
}

void monitor_tend(struct monitor *monitor)
{
    send_backlog(monitor);
    wake(monitor);
    check(monitor);
}

void monitor_wait(struct monitor *monitor)
{
    if (stage_of(monitor) == STAGE_WAITING) /* Nobody may have looked at it for long. */
        monitor->progress_ns = clock_ns(CLOCK_MONOTONIC);
    while (backlog_of(monitor))
        wait_for_room(monitor);
    stop_feeding(monitor);
    monitor->wire->is_ended = true;
    for (; monitor->pid; check(monitor)) {
        futex_wake(&monitor->wire->head);
        usleep(500);
    }
}
