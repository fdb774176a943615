#include "common/protocol/launch.h"

#include "common/base/clone.h"
#include "common/base/system.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 32768 };

struct plan {
    char *const *arguments;
    char *const *environment;
    int answer_fd;
    bool parent_stays;
    char *stacks;
};

bool launch_locate(const char *own_file, const char *relative, char *path)
{
    if (!realpath(own_file, path))
        return false;
    size_t folder = strlen(path) - strlen(basename(path)), tail = strlen(RINGPROF_LIBEXEC "/");
    bool is_helper = folder >= tail && memcmp(path + folder - tail, RINGPROF_LIBEXEC "/", tail) == 0;
    for (int level = 0; level < 2 + is_helper; level++) {
        char *slash = strrchr(path, '/');
        if (slash)
            *slash = '\0';
    }
    size_t length = strlen(path);
    return (size_t)snprintf(path + length, PATH_MAX - length, "/%s", relative) < PATH_MAX - length;
}

/* The two clones may share the caller's memory, so they call nothing that the library interposes. */
static int become_collector(void *argument)
{
    const struct plan *plan = argument;
    syscall(SYS_execve, plan->arguments[0], plan->arguments, plan->environment);
    return 127;
}

static int become_parent(void *argument)
{
    const struct plan *plan = argument;
    setsid();
    for (int number = 1; number < NSIG; number++)
        signal_set_disposition(number, number == SIGCHLD ? SIG_DFL : SIG_IGN);
    signals_mask(SIG_SETMASK, 0);
    dup2(plan->answer_fd, LAUNCH_ANSWER_FD);
    fcntl(LAUNCH_ANSWER_FD, F_SETFD, 0);
    close_from(LAUNCH_ANSWER_FD + 1);
    for (int fd = 0; fd < LAUNCH_ANSWER_FD; fd++)
        syscall(SYS_close, fd);
    long collector =
        clone_run(become_collector, plan->stacks + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
    syscall(SYS_close, LAUNCH_ANSWER_FD);
    if (plan->parent_stays && collector > 0)
        syscall(SYS_wait4, collector, NULL, 0, NULL);
    return 0;
}

/* A clone with no exit signal is hidden from wait(), until it execs. So it starts the collector and leaves.
 * But an orphan would come back to a caller that is PID 1 or a subreaper, so there it stays as the parent. */
static void spawn(struct plan *plan)
{
    int subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    plan->parent_stays = subreaper || getpid() == 1;
    plan->stacks = pages_map(2 * STACK_BYTES);
    if (!plan->stacks)
        return;

    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    long parent = clone_run(become_parent, plan->stacks + 2 * STACK_BYTES,
                            plan->parent_stays ? 0 : CLONE_VM | CLONE_VFORK, plan);
    if (parent > 0 && !plan->parent_stays)
        syscall(SYS_wait4, parent, NULL, __WALL, NULL);
    signals_mask(SIG_SETMASK, mask);
    syscall(SYS_munmap, plan->stacks, 2 * STACK_BYTES);
}

static bool await_answer(int fd, struct launch_answer *answer)
{
    for (size_t done = 0; done < sizeof *answer;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, (char *)answer + done, sizeof *answer - done));
        if (size <= 0)
            return false;
        done += size;
    }
    return true;
}

void launch_collector(const char *own_file, pid_t pid, const char *name, enum launch_kind kind,
                      struct launch_answer *answer)
{
    *answer = (struct launch_answer){ .outcome = LAUNCH_FAILED };
    filter_probe(USES_OF_THE_LIBRARY);
    const struct own_call *forbidden = filter_find_forbidden(USES_OF_A_START | USE_LAUNCHING);
    if (forbidden) {
        snprintf(answer->text, sizeof answer->text, "a seccomp filter forbids %s", forbidden->name);
        return;
    }
    char path[PATH_MAX] = "", pid_text[16], kind_text[] = { (char)('0' + kind), '\0' };
    snprintf(pid_text, sizeof pid_text, "%d", pid);

    /* The program's preloads and library paths are not the collector's. */
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char *environment[count + 1];
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "LD_", 3) != 0)
            environment[kept++] = environ[i];
    environment[kept] = NULL;

    int ends[2];
    const char *cause = "it did not start";
    if (launch_locate(own_file, RINGPROF_LIBEXEC "/ringprof-collector", path) && access(path, X_OK) == 0 &&
        pipe2(ends, O_CLOEXEC) == 0) {
        char *arguments[] = { path, pid_text, (char *)name, kind_text, NULL };
        spawn(&(struct plan){ .arguments = arguments, .environment = environment, .answer_fd = ends[1] });
        close(ends[1]);
        bool answered = await_answer(ends[0], answer);
        close(ends[0]);
        filter_bequeath(answer->session, sizeof answer->session);
        if (answered)
            return;
    } else {
        cause = strerror(errno);
    }
    *answer = (struct launch_answer){ .outcome = LAUNCH_FAILED };
    snprintf(answer->text, sizeof answer->text, "cannot run the collector %s: %s", path, cause);
}
