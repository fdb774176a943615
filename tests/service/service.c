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

static void outstay_in_timer(union sigval value)
{
    outstay(value.sival_ptr);
}

static void *sleep_with_tiny_stack(void *barrier)
{
    static char tiny[2048];
    sigaltstack(&(stack_t){ .ss_sp = tiny, .ss_size = sizeof tiny }, NULL);
    pthread_barrier_wait(barrier);
    return outstay(NULL);
}

/* One of glibc's own, one with no room for a signal, and one that has hardly begun. */
static void start_threads(void)
{
    timer_t timer;
    static pthread_barrier_t barrier;
    struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = outstay_in_timer };
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    pthread_barrier_init(&barrier, NULL, 2);
    thread_start(sleep_with_tiny_stack, &barrier);
    pthread_barrier_wait(&barrier);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = 1 }, NULL) == 0);
    thread_start(outstay, NULL);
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
        start_threads();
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
