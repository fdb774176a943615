#include "collector/scopes/scopes.h"

#include "collector/output/sink.h"
#include "collector/output/slice.h"
#include "collector/store/names.h"
#include "collector/timers/clock.h"
#include "collector/watch/account.h"
#include "collector/watch/members.h"
#include "collector/watch/perf.h"
#include "collector/watch/server.h"
#include "common/protocol/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

struct request {
    int client;
    pid_t pid;
};

struct scope {
    struct sink *sink;
    pid_t pid;
    int client; /* Not -1: it has ended, and this one waits for the listing. */
};

static char command[PATH_MAX];
static ARRAY(struct request) requests;
static ARRAY(struct scope) scopes;
static ARRAY(pid_t) reporters;

void scopes_start(const char *collector)
{
    launch_locate(collector, "../bin/ringprof", command);
}

void scopes_request(int client, pid_t pid)
{
    array_push(&requests, (struct request){ client, pid });
}

/* The process that a sink is limited to, or NULL if it has gone. */
static struct process *owner_of(const struct sink *sink, pid_t pid)
{
    struct process *process = process_find(pid);
    return process && process->shared && process->serial == sink->scope.process ? process : NULL;
}

/* What was recorded up to here is written to the files that are open now. */
static void cut(void)
{
    timer_clock_mark();
    members_poll();
    array_each(process, &processes)
        (*process)->is_active |= (*process)->timer_names.count != 0;
    slice_close(false);
}

static bool begin(struct process *process, struct shared_scope asked)
{
    pid_t pid = process->pid;
    cut();
    process = process_find(pid);
    int fd = process && process->shared ? memfd_create("scope", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    struct sink *sink = sink_open(fd, asked.modes);
    sink->scope = (struct sink_scope){ .process = process->serial, .tid = asked.tid };
    sink_process(sink, process, false);
    array_push(&scopes, (struct scope){ sink, pid, -1 });
    perf_start(asked.modes);
    process->had_scope = true;
    members_set_scope(process, process->scope_modes = asked.modes);
    return true;
}

/* Such as the time of a thread that blocks our signals. */
static void write_unsampled(struct sink *sink, struct process *process, int64_t used_ns)
{
    int64_t missing_ns = used_ns - sink->scope.time_ns;
    int64_t slack_ns = 3 * (recording.tick_ns + (int64_t)recording.shared.period_ns) + used_ns / 20;
    if (!(sink->modes & MODES_CPU) || missing_ns <= slack_ns)
        return;
    const struct thread *thread = NULL;
    array_each(each, &process->threads)
        if ((*each)->tid == sink->scope.tid)
            thread = *each;
    if (!thread)
        return;
    struct cost cost = { sink_node(sink, stack_add_marker(0, MARKER_UNSAMPLED)), missing_ns };
    struct record_costs costs = { sink_thread(sink, thread, false), 0, SPACE_HEAP, COLUMN_TIME, 1, &cost };
    sink_put_in_slice(sink, &(struct record){ RECORD_COSTS, .costs = costs });
}

static void end(struct scope *scope, struct process *process, int64_t used_ns)
{
    members_set_scope(process, 0);
    cut();
    if ((process = owner_of(scope->sink, scope->pid))) {
        write_unsampled(scope->sink, process, used_ns);
        sink_process(scope->sink, process, true);
        process->scope_modes = 0;
    }
    sink_withdraw(scope->sink);
}

static void serve(struct request request)
{
    struct process *process = process_find(request.pid);
    if (!process || !process->shared) {
        server_reply(request.client, false, -1);
        return;
    }
    struct shared_scope asked = process->shared->scope;
    array_each(scope, &scopes)
        if (scope->client < 0 && scope->sink->scope.process == process->serial) {
            if (asked.modes) /* The request to end the last one never came. */
                scope->sink->scope.process = UINT64_MAX;
            else {
                scope->client = request.client;
                end(scope, process, account_clamp(asked.used_ns));
                return;
            }
        }
    server_reply(request.client, asked.modes && begin(process, asked), -1);
}

/* Returns a pipe with all that the command prints about the profile, or -1. */
static int report(int profile, uint32_t modes)
{
    int ends[2];
    if (lseek(profile, 0, SEEK_SET) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, profile, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    /* The listing shows timers only when there is nothing else. */
    char *one[] = { command, "report", "/dev/stdin", NULL };
    char *both[] = { "/bin/sh", "-c", "\"$0\" report /dev/stdin; \"$0\" report --view timing /dev/stdin",
                     command, NULL };
    char **arguments = modes & MODE_TIMERS && modes != MODE_TIMERS ? both : one;
    /* It inherits our ignoring of signals, but for the faults that the symbolizer has handlers for. */
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    if (posix_spawn(&pid, *arguments, &actions, &attributes, arguments, environ) == 0) {
        array_push(&reporters, pid);
    } else {
        close(ends[0]);
        ends[0] = -1;
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return ends[0];
}

/* Returns whether it is over. Names come from our own catalog, which keeps them for the next scope. */
static bool conclude(struct scope *scope)
{
    struct error unheard;
    bool all_named = names_poll(false);
    if (sink_flush(scope->sink, &unheard) && scope->sink->unnamed.count && !all_named)
        return false;
    uint32_t modes = scope->sink->modes;
    int profile = fcntl(scope->sink->fd, F_DUPFD_CLOEXEC, 0);
    sink_close(scope->sink);
    int listing = profile < 0 ? -1 : report(profile, modes);
    server_reply(scope->client, true, listing);
    if (listing >= 0)
        close(listing);
    if (profile >= 0)
        close(profile);
    return true;
}

void scopes_tend(void)
{
    array_each(request, &requests)
        serve(*request);
    requests.count = 0;

    for (size_t i = scopes.count; i--;) {
        struct scope *scope = &scopes.items[i];
        bool is_abandoned = scope->client < 0 && !owner_of(scope->sink, scope->pid);
        if (is_abandoned)
            sink_close(scope->sink);
        if (is_abandoned || (scope->client >= 0 && conclude(scope)))
            *scope = scopes.items[--scopes.count];
    }
    for (size_t i = reporters.count; i--;)
        if (waitpid(reporters.items[i], NULL, WNOHANG) != 0)
            reporters.items[i] = reporters.items[--reporters.count];
}
