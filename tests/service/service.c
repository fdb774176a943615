/* service.c: a service, its ways to end, and a container's init. The first argument chooses. */
#include "tests/subject.h"

#include <ringprof.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* The sizes tell whose profile it is. */
DISTINCT static void serving(void)
{
    void *block = malloc(getpid());
    USE(block);
    free(block);
}

DISTINCT static void last_words(void)
{
    void *block = malloc(getpid());
    USE(block);
    free(block);
}

/* Like tini: the pid namespace goes as soon as the child has. */
static int init(char **command)
{
    pid_t child = fork();
    if (!child) {
        execvp(*command, command);
        _exit(127);
    }
    int status;
    while (wait(&status) != child)
        continue;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Prints each signal and its value, until it gets SIGRTMAX. */
static void tell_signals(void)
{
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (siginfo_t info = { 0 }; info.si_signo != SIGRTMAX;)
        if (sigwaitinfo(&all, &info) > 0)
            dprintf(STDOUT_FILENO, "%d %d\n", info.si_signo, info.si_code == SI_QUEUE ? info.si_int : 0);
}

static _Atomic long long exit_us;

/* Unprofiled, it is killed long before the time is up. */
static void *outstay(void *unused)
{
    while (!exit_us || clock_us(CLOCK_MONOTONIC) < exit_us + 500000)
        usleep(1000);
    _exit(98);
    return unused;
}

static void scoped(void *unused)
{
    (void)unused;
    serving();
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "init") == 0)
        return init(argv + 2);
    if (strcmp(how, "check") == 0)
        return puts("healthy"), 4;
    if (strcmp(how, "signals_apart") == 0)
        setpgid(0, 0);
    serving();
    if (strncmp(how, "signals", strlen("signals")) == 0)
        tell_signals();
    if (strcmp(how, "serve") == 0 || strcmp(how, "threads") == 0 || strcmp(how, "scopes") == 0)
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    if (strcmp(how, "serve") == 0 || strcmp(how, "threads") == 0)
        getchar();
    for (int i = 0; i < 10 && strcmp(how, "scopes") == 0; i++)
        REQUIRE(ringprof_profile_allocations(scoped, NULL) == 0);
    if (strcmp(how, "threads") == 0)
        thread_start(outstay, NULL);
    if (strcmp(how, "leave_child") == 0 && !fork())
        pause();
    if (strcmp(how, "quick_exit") == 0 && at_quick_exit(last_words) == 0)
        quick_exit(7);
    last_words();
    if (strcmp(how, "_exit") == 0)
        _exit(7);
    if (strcmp(how, "killed") == 0)
        raise(SIGTERM);
    exit_us = clock_us(CLOCK_MONOTONIC);
    printf("buffered");
    return 7;
}
