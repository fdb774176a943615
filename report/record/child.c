#include "report/record/child.h"

#include "common/base/array.h"
#include "common/base/system.h"
#include "common/format/modes.h"
#include "common/protocol/filter.h"
#include "common/protocol/launch.h"
#include "report/record/relay.h"
#include "report/text/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int child_explain(const char *name, int failure)
{
    say("cannot run %s: %s", name,
        failure == ENOENT && !strchr(name, '/') ? "command not found" : strerror(failure));
    return failure == ENOENT || failure == ENOTDIR ? 127 : 126;
}

static void prepend(const char *variable, const char *item)
{
    const char *old = getenv(variable);
    char *value = text_format("%s%s%s", item, old && *old ? ":" : "", old ? old : "");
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
        filter_inherit(session);
        if (!filter_skips(SYS_prctl, PR_SET_PTRACER, 0)) /* In case it has to be sampled from outside. */
            prctl(PR_SET_PTRACER, (unsigned long)session_collector(session));
    }
    execvp(path, arguments);
    _exit(child_explain(path, errno));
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
    signal(SIGCHLD, SIG_DFL);
    return true;
}

/* Whoever waits for the program to close a pipe, or to drop a lock, must not wait for us. */
static void let_go_of_descriptors(int kept, bool keeps_stdout)
{
    for (int fd = 0; fd < kept; fd++)
        if (fd != STDERR_FILENO && !(keeps_stdout && fd == STDOUT_FILENO))
            close(fd);
    close_from(kept > STDERR_FILENO ? kept + 1 : STDERR_FILENO + 1);
    while (fcntl(STDOUT_FILENO, F_GETFD) < 0 && open("/dev/null", O_RDWR) >= 0)
        continue;
}

void child_release(struct child *child, const char *session, bool keeps_stdout)
{
    signal(SIGPIPE, SIG_IGN); /* Neither a child that was interrupted nor a closed stderr may end us. */
    signal(SIGXFSZ, SIG_IGN);
    if (session) {
        char text[SESSION_TEXT_BYTES] = "";
        snprintf(text, sizeof text, "%s", session);
        let_go_of_descriptors(child->release_fd, keeps_stdout);
        relay_start(child->pid);
        if (write(child->release_fd, text, sizeof text) < 0)
            kill(child->pid, SIGKILL);
    }
    close(child->release_fd);
}

int child_wait(const struct child *child, int64_t limit_ns)
{
    siginfo_t info = { 0 };
    while (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | WNOHANG) == 0 && info.si_pid != child->pid)
        if (info.si_pid) /* As a container's PID 1, this process inherits the orphans too. */
            waitpid(info.si_pid, NULL, WNOHANG);
        else if (!relay_run(limit_ns))
            return -1;
    relay_stop();
    return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}
