#include "report/record/child.h"

#include "collector/shared/launch.h"
#include "collector/shared/modes.h"
#include "report/text/terminal.h"
#include "symbolize/base/array.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

static pid_t receiver;

int child_explain(const char *name, int failure)
{
    say("cannot run %s: %s", name,
        failure == ENOENT && !strchr(name, '/') ? "command not found" : strerror(failure));
    return failure == ENOENT || failure == ENOTDIR ? 127 : 126;
}

static void prepend(const char *variable, const char *item)
{
    const char *old = getenv(variable);
    char *value = xasprintf("%s%s%s", item, old && *old ? ":" : "", old ? old : "");
    setenv(variable, value, 1);
    free(value);
}

/* Two copies of the library would both record. */
static void remove_other_copies(void)
{
    const char *list = getenv("LD_PRELOAD");
    if (!list || !strstr(list, "libringprof.so"))
        return;
    char *kept = xcalloc(strlen(list) + 2, 1), *end = kept;
    for (struct bytes item; list_next(&list, ": ", &item);)
        if (!memmem(item.data, item.size, "libringprof.so", strlen("libringprof.so")))
            end += sprintf(end, "%s%.*s", end == kept ? "" : ":", (int)item.size, (const char *)item.data);
    setenv("LD_PRELOAD", kept, 1);
    free(kept);
}

static void preload(const char *library)
{
    char folder[PATH_MAX];
    remove_other_copies();
    /* The loader splits LD_PRELOAD at spaces, but not its search path. */
    if (strchr(library, ' ') && launch_locate(library, RINGPROF_LIBEXEC, folder)) {
        prepend("LD_LIBRARY_PATH", folder);
        library = basename(library);
    }
    prepend("LD_PRELOAD", library);
}

static __attribute__((noreturn)) void become_program(int fd, const char *path, char **arguments,
                                                     const char *library)
{
    char session[SESSION_TEXT_BYTES];
    if (read(fd, session, sizeof session) != sizeof session)
        _exit(0);
    if (*session) {
        setenv(SESSION_VARIABLE, session, 1);
        preload(library);
    }
    execvp(path, arguments);
    _exit(child_explain(path, errno));
}

/* What the terminal sends reaches the program by itself. */
static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if ((info->si_code <= 0 && info->si_pid != receiver) || number == SIGALRM ||
        (number == SIGHUP && getsid(0) == getpid()))
        kill(receiver, number);
    errno = saved_errno;
}

bool child_create(struct child *child, const char *path, char **arguments, const char *library,
                  struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || (child->pid = fork()) < 0)
        return error_set(err, "cannot start a process: %s", strerror(errno));
    if (child->pid == 0) {
        close(ends[1]);
        become_program(ends[0], path, arguments, library);
    }
    close(ends[0]);
    child->release_fd = ends[1];

    receiver = child->pid;
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        sigaction(passed_signals[i],
                  &(struct sigaction){ .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART }, NULL);
    return true;
}

void child_release(struct child *child, const char *session)
{
    char text[SESSION_TEXT_BYTES] = "";
    snprintf(text, sizeof text, "%s", session ? session : "");
    sighandler_t before = signal(SIGPIPE, SIG_IGN); /* It may have been interrupted already. */
    if (session && write(child->release_fd, text, sizeof text) < 0)
        kill(child->pid, SIGKILL);
    signal(SIGPIPE, before);
    close(child->release_fd);
}

int child_wait(const struct child *child)
{
    siginfo_t info = { 0 };
    /* As a container's PID 1, this process inherits the orphans too. */
    while (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT) != 0 ? errno == EINTR : info.si_pid != child->pid)
        if (info.si_pid)
            waitpid(info.si_pid, NULL, WNOHANG);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

void child_reap(const struct child *child)
{
    waitpid(child->pid, NULL, 0);
}
