#include "collector/scopes.h"

#include "collector/events/stage.h"
#include "collector/output/output.h"
#include "collector/server.h"
#include "collector/steps.h"
#include "collector/store/names.h"
#include "collector/system/kernel.h"
#include "common/protocol/launch.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

struct request {
    int client;
    pid_t pid;
};

struct scope {
    struct output *output;
    pid_t pid;
    int client; /* Not -1: it has ended, and this one waits for the listing. */
};

static char command[PATH_MAX];
static ARRAY(struct request) requests;
static ARRAY(struct scope) scopes;
static ARRAY(pid_t) reporters;

void scopes_start(const char *collector)
{
    launch_locate(collector, "bin/ringprof", command);
}

void scopes_request(int client, pid_t pid)
{
    array_push(&requests, (struct request){ client, pid });
}

/* The process that an output is limited to, or NULL if it has gone. */
static struct process *owner_of(const struct output *output, pid_t pid)
{
    struct process *process = process_find(pid);
    return process && process->shared && process->serial == output->scope.process ? process : NULL;
}

static bool begin(pid_t pid, struct shared_scope asked)
{
    step_poll();
    step_close_slice(false); /* What came before is for the files that are open now. */
    struct process *process = process_find(pid);
    int fd = process && process->shared ? kernel_memory_file("scope", false) : -1;
    if (fd < 0)
        return false;
    struct output *output = output_open(fd, asked.modes);
    output->scope = (struct output_scope){ .process = process->serial, .tid = asked.tid };
    output_process(output, process, false);
    array_push(&scopes, (struct scope){ output, pid, -1 });
    process->had_scope = true;
    process->scope_modes = asked.modes;
    STAGES(on_scope, process, &(struct scope_event){ asked.modes, asked.tid, 0 });
    process_set_modes(process, recording.modes | asked.modes);
    return true;
}

static void end(struct scope *scope, struct process *process, int64_t used_ns)
{
    process_set_modes(process, recording.modes);
    step_poll();
    STAGES(on_scope, process, &(struct scope_event){ .used_ns = used_ns });
    step_close_slice(false);
    if ((process = owner_of(scope->output, scope->pid))) {
        output_process(scope->output, process, true);
        process->scope_modes = 0;
    }
    output_withdraw(scope->output);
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
        if (scope->client < 0 && scope->output->scope.process == process->serial) {
            if (asked.modes) /* The request to end the last one never came. */
                scope->output->scope.process = UINT64_MAX;
            else {
                scope->client = request.client;
                end(scope, process, recording_clamp(asked.used_ns));
                return;
            }
        }
    server_reply(request.client, asked.modes && begin(request.pid, asked), -1);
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
    pid_t pid;
    if (posix_spawn(&pid, *arguments, &actions, NULL, arguments, environ) == 0) {
        array_push(&reporters, pid);
    } else {
        close(ends[0]);
        ends[0] = -1;
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return ends[0];
}

/* Returns whether it is over. Names come from the store, which keeps them for the next scope. */
static bool conclude(struct scope *scope)
{
    struct error unheard;
    bool all_named = names_poll(false);
    if (output_flush(scope->output, &unheard) &&
        (scope->output->unnamed.count || scope->output->unanswered.count) &&
        !(all_named && names_poll(false))) /* A restored frame may have to be read again. */
        return false;
    uint32_t modes = scope->output->modes;
    int profile = fcntl(scope->output->fd, F_DUPFD_CLOEXEC, 0);
    output_close(scope->output);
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
        bool is_abandoned = scope->client < 0 && !owner_of(scope->output, scope->pid);
        if (is_abandoned)
            output_close(scope->output);
        if (is_abandoned || (scope->client >= 0 && conclude(scope)))
            *scope = scopes.items[--scopes.count];
    }
    array_filter(pid, &reporters, waitpid(*pid, NULL, WNOHANG) == 0);
}
