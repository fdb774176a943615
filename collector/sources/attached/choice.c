#include "collector/sources/attached/choice.h"

#include "collector/sources/attached/copies.h"
#include "collector/sources/attached/survey.h"
#include "collector/sources/attached/tracee.h"
#include "collector/store/records.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#define CHECK_GAP_NS (25 * MILLISECOND)
#define LAUNCH_IT "start it under `ringprof record`"

enum { MANY_DESCRIPTORS = 16383 };

static pid_list chosen;
static ARRAY(char *) refusals;
static pid_t command;

static bool explain_unreadable(pid_t pid, struct error *err)
{
    char path[32], text[16];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d", pid);
    errno = 0;
    if (proc_read(text, sizeof text, "%d/auxv", pid))
        return error_set(err, "process %d is built for another word size", pid);
    if (errno != EACCES && errno != EPERM)
        return error_set(err, "process %d has ended, or is the kernel's", pid);
    if (stat(path, &status) == 0 && status.st_uid != geteuid())
        return error_set(err,
                         "process %d belongs to another user (uid %u): run ringprof as that user, or as root",
                         pid, status.st_uid);
    return error_set(
        err, "process %d has changed its user or is not dumpable: run ringprof as root, or " LAUNCH_IT, pid);
}

/* A thread's id stands for its process. */
static bool choose(pid_t id, uint32_t modes, struct error *err)
{
    struct proc_family family;
    struct proc_program program;
    if (!proc_is_ours())
        return error_set(err, "attaching needs /proc, mounted for this pid namespace");
    if (!proc_family(id, &family))
        return error_set(err,
                         kill(id, 0) == 0 || errno == EPERM
                             ? "/proc hides process %d: run ringprof as its user, or as root"
                             : "there is no process %d",
                         id);
    pid_t pid = family.process;
    if (pid == command || pid == getpid())
        return error_set(err, "process %d is ringprof itself", pid);
    if (!proc_program(pid, &program))
        return explain_unreadable(pid, err);
    const char *why_no_perf = modes & MODES_SAMPLED ? NULL : perf_obstacle(NULL, program.tid);
    if (why_no_perf)
        return error_set(err, "the page faults of process %d cannot be recorded: %s. Have perf allowed", pid,
                         why_no_perf);
    const char *why_no_stops = tracee_obstacle(program.tid),
               *why_no_copies = why_no_stops && modes & MODES_SAMPLED ? copies_obstacle(program.tid) : NULL;
    if (why_no_copies)
        return error_set(err,
                         "process %d cannot be sampled: %s, and %s. Have one of them allowed, or " LAUNCH_IT,
                         pid, why_no_copies, why_no_stops);
    array_push(&chosen, pid);
    return true;
}

static bool choose_modes(struct settings *settings, struct error *err)
{
    for (const struct mode_info *info = mode_table; info->name; info++)
        if (settings->modes & info->mode & ~MODES_OUTSIDE) {
            error_set(
                err, "%s cannot be recorded in a running process, because that needs the library: " LAUNCH_IT,
                info->name);
            array_push(&refusals, xstrdup(err->message));
        }
    return settings->modes &= MODES_OUTSIDE;
}

bool choice_make(pid_t *pid, const char **name, struct settings *settings, struct error *err)
{
    static struct proc_status first;
    command = *pid;
    /* Once we have a second thread, each growth of the table of descriptors takes the kernel many
     * milliseconds. */
    close(fcntl(STDIN_FILENO, F_DUPFD, MIN(sysconf(_SC_OPEN_MAX) - 1, MANY_DESCRIPTORS)));
    if (!choose_modes(settings, err))
        return false;
    size_t earlier = refusals.count;
    for (char *at = (char *)*name; *at;)
        if (!choose((pid_t)strtol(at, &at, 10), settings->modes, err))
            array_push(&refusals, xstrdup(err->message));
    if (!chosen.count)
        return error_set(err, "%s%s", refusals.items[earlier],
                         refusals.count > earlier + 1 ? "; the others are refused too" : "");
    proc_status(*pid = chosen.items[0], &first);
    for (char *slash; (slash = strchr(first.name, '/'));)
        *slash = '_';
    *name = first.name;
    return true;
}

void choice_attach(void)
{
    array_each(refusal, &refusals)
        note_text(NULL, "%s", *refusal);
    array_each(pid, &chosen) {
        struct process *process = survey_attach_running(*pid);
        if (process)
            process->is_awaited = true;
    }
}

uint64_t choice_tend(void)
{
    static uint64_t due_ns;
    if (!command || recording_now() < due_ns)
        return command ? due_ns + CHECK_GAP_NS : UINT64_MAX;
    if (proc_has_ended(command)) {
        recording.is_over = true;
        arena_wake_collector(recording.arena);
    }
    due_ns = recording_now() + CHECK_GAP_NS;
    return due_ns + CHECK_GAP_NS;
}
