/* tracers.c: takes the steps that its arguments name, in order. Under Yama a process has only one tracer, and
 * both the program and the library may want to name it. */
#include "tests/waiting/timed.h"

#include <fcntl.h>
#include <ringprof.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static char **step;

DISTINCT static void doze(void)
{
    sleep_ms(300);
}

static void timed_doze(void)
{
    TIMED(doze);
}

static void allow_any(void)
{
    REQUIRE(prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY) == 0);
}

static void allow_none(void)
{
    REQUIRE(prctl(PR_SET_PTRACER, 0L) == 0);
}

static void allow_parent(void)
{
    REQUIRE(prctl(PR_SET_PTRACER, (long)getppid()) == 0);
}

/* Returns only in the child. */
static void become_child(void)
{
    int status;
    if (fork() != 0)
        exit(wait(&status) < 0 || status);
}

static void become_daemon(void)
{
    REQUIRE(daemon(1, 1) == 0);
}

/* As a crash reporter does, or another rank of an MPI job. */
static void read_parent(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", getppid());
    REQUIRE(open(path, O_RDONLY) >= 0);
}

static void *run_again(void *unused)
{
    REQUIRE(execv("/proc/self/exe", step) == 0);
    return unused;
}

static void exec_here(void)
{
    run_again(NULL);
}

static void exec_in_thread(void)
{
    pthread_join(thread_start(run_again, NULL), NULL);
}

static void start_scope(void)
{
    REQUIRE(ringprof_start("wall") == 0);
}

static void stop_scope(void)
{
    REQUIRE(ringprof_stop() == 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*take)(void);
    } steps[] = {
        { "doze", timed_doze },           { "allow_any", allow_any }, { "allow_none", allow_none },
        { "allow_parent", allow_parent }, { "fork", become_child },   { "daemon", become_daemon },
        { "read_parent", read_parent },   { "exec", exec_here },      { "exec_in_thread", exec_in_thread },
        { "start", start_scope },         { "stop", stop_scope }
    };
    for (step = argv + 1; step < argv + argc; step++) {
        size_t i = 0;
        while (strcmp(*step, steps[i].name) != 0)
            REQUIRE(++i < sizeof steps / sizeof *steps);
        steps[i].take();
    }
    return 0;
}
