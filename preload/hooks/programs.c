/* programs.c: ending this program and starting others. A new program gets exactly the environment, mask and
 * ignored signals that the old one asked for, and no signal of ours. */
#include "preload/hooks/programs.h"

#include "preload/clocks/sampler.h"
#include "preload/clocks/signals.h"
#include "preload/hooks/sandbox.h"
#include "preload/next.h"
#include "preload/session/exit_scan.h"
#include "preload/session/exit_wait.h"
#include "preload/session/session.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

static void announce_quick_end(int status)
{
    process_modes();
    if (!process_is_vfork_child())
        session_announce_end(ENDING_QUICK, status);
}

EXIT_ENTRY(_exit, hook_immediate_exit);
EXIT_ENTRY(_Exit, hook_immediate_exit);

__attribute__((used)) void hook_immediate_exit(int status);

void hook_immediate_exit(int status)
{
    process_modes();
    exit_scan(true);
    announce_quick_end(status);
    exit_wait(true);
    next._exit(status);
    __builtin_unreachable();
}

EXPORT void quick_exit(int status)
{
    announce_quick_end(status);
    next.quick_exit(status);
    __builtin_unreachable();
}

EXPORT void old_quick_exit(int status)
{
    announce_quick_end(status);
    next.old_quick_exit(status);
}

EXPORT_OLD_VERSION(quick_exit, OLD_QUICK_EXIT);

struct attempt {
    bool is_vfork_child;
    struct thread *sampled;
    uint64_t revealed;
};

static struct attempt before_exec(char *const *environment)
{
    struct attempt attempt = { .is_vfork_child = signals_in_vfork_child() };
    if (attempt.is_vfork_child) {
        session_announce_child(getpid(), environment);
        return attempt;
    }
    if (process.shared && !session.is_confined && local.thread && local.clock_signal) {
        attempt.sampled = local.thread;
        sampler_stop(attempt.sampled);
        signals_discard_ours();
    }
    session_announce_end(ENDING_EXEC, 0);
    attempt.revealed = signals_reveal(true);
    return attempt;
}

static int after_failed_exec(struct attempt attempt)
{
    int saved_errno = errno;
    if (!attempt.is_vfork_child) {
        signals_conceal(attempt.revealed);
        session_announce_end(ENDING_RUNNING, 0);
        if (attempt.sampled && local.clock_signal)
            sampler_start(attempt.sampled, false);
    }
    errno = saved_errno;
    return -1;
}

#define EXEC(environment, call)                        \
    process_modes();                                   \
    SANDBOX_WARN(environment);                         \
    struct attempt attempt = before_exec(environment); \
    (call);                                            \
    return after_failed_exec(attempt)

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    EXEC(environment, next.execve(path, arguments, environment));
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    EXEC(environment, next.execvpe(file, arguments, environment));
}

/* Also for syscall(), which a program uses where glibc has no such function. */
int hook_execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags)
{
    EXEC(environment, next.execveat
                          ? next.execveat(folder, path, arguments, environment, flags)
                          : next.syscall(SYS_execveat, folder, path, arguments, environment, flags));
}

EXPORT_SINCE(execveat, 34);

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
    EXEC(environment, next.fexecve(fd, arguments, environment));
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
    return execvpe(file, arguments, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, has_environment)                            \
    EXPORT int name(const char *path, const char *first, ...)             \
    {                                                                     \
        va_list rest;                                                     \
        va_start(rest, first);                                            \
        int result = exec_list(exec, path, first, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }

EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

static pid_t pid_itself(int pid)
{
    return pid;
}

/* 0 if it is not known. */
static pid_t pid_behind(int pidfd)
{
    int saved_errno = errno;
    char text[256];
    snprintf(text, sizeof text, "/proc/thread-self/fdinfo/%d", pidfd);
    const char *found = process.shared && text_read(text, text, sizeof text) ? strstr(text, "\nPid:") : NULL;
    pid_t pid = found ? atoi(found + strlen("\nPid:")) : 0;
    errno = saved_errno;
    return pid;
}

static uint64_t before_spawn(void)
{
    local.is_spawning = true;
    return signals_reveal(true);
}

static void after_spawn(uint64_t revealed)
{
    signals_conceal(revealed);
    local.is_spawning = false;
}

#define SPAWN(linkage, hook, real, pid_of)                                                    \
    linkage int hook(int *child, const char *path, const posix_spawn_file_actions_t *actions, \
                     const posix_spawnattr_t *attributes, char *const arguments[],            \
                     char *const environment[])                                               \
    {                                                                                         \
        process_modes();                                                                      \
        if (!next.real)                                                                       \
            return ENOSYS;                                                                    \
        SANDBOX_WARN(environment);                                                            \
        int unwanted;                                                                         \
        child = child ? child : &unwanted;                                                    \
        uint64_t revealed = before_spawn();                                                   \
        int failure = next.real(child, path, actions, attributes, arguments, environment);    \
        after_spawn(revealed);                                                                \
        if (!failure && !session.is_confined)                                                 \
            session_announce_child(pid_of(*child), environment);                              \
        return failure;                                                                       \
    }

SPAWN(EXPORT, posix_spawn, posix_spawn, pid_itself)
SPAWN(EXPORT, posix_spawnp, posix_spawnp, pid_itself)

#ifdef OLD_SPAWN
SPAWN(EXPORT, old_posix_spawn, old_posix_spawn, pid_itself)
SPAWN(EXPORT, old_posix_spawnp, old_posix_spawnp, pid_itself)
EXPORT_OLD_VERSION(posix_spawn, OLD_SPAWN);
EXPORT_OLD_VERSION(posix_spawnp, OLD_SPAWN);
#endif

SPAWN(static, hook_pidfd_spawn, pidfd_spawn, pid_behind)
SPAWN(static, hook_pidfd_spawnp, pidfd_spawnp, pid_behind)
EXPORT_SINCE(pidfd_spawn, 39);
EXPORT_SINCE(pidfd_spawnp, 39);

EXPORT int system(const char *command)
{
    process_modes();
    uint64_t revealed = signals_reveal(true);
    int status = next.system(command);
    signals_conceal(revealed);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    process_modes();
    uint64_t revealed = before_spawn();
    FILE *stream = next.popen(command, mode);
    after_spawn(revealed);
    return stream;
}
