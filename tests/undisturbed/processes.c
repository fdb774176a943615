/* Ways to start processes and programs. */
#include "tests/undisturbed/scenario.h"

#include <sched.h>
#include <sys/prctl.h>

static void marker_and_leave(void)
{
    marker();
    _exit(0);
}

static int cloned(void *unused)
{
    marker();
    return unused != NULL;
}

SCENARIO(by_fork)
{
    in_child(marker);
}

SCENARIO(by_fork_without_handlers)
{
    pid_t child = _Fork();
    if (child == 0)
        marker_and_leave();
    REQUIRE(reap(child) == 0);
}

SCENARIO(by_system_call)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0)
        marker_and_leave();
    REQUIRE(reap(child) == 0);
}

SCENARIO(by_clone)
{
    REQUIRE(reap(clone(cloned, map_stack(65536) + 65536, SIGCHLD, NULL)) == 0);
}

SCENARIO(by_vfork)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(execl(own_path, own_path, "just_marker", NULL));
    REQUIRE(reap(child) == 0);
}

/* As interpreters do, in the parent's memory. */
SCENARIO(vfork_child_resets_signals)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        signal(SIGPROF, SIG_IGN); /* NOLINT(clang-analyzer-unix.Vfork) */
        sigprocmask(SIG_SETMASK, &(sigset_t){ { 1UL << (SIGPROF - 1) } }, NULL);
        _exit(execl("/no/such/program", "x", NULL));
    }
    sigset_t mask;
    REQUIRE(reap(child) == 255 && sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGPROF));
    REQUIRE(signal(SIGPROF, SIG_DFL) == SIG_DFL);
    marker();
}

SCENARIO(by_spawn)
{
    REQUIRE(reap(spawn_marker()) == 0);
}
/* The child is busy for some ticks between the reset and the exec. */
SCENARIO(spawn_with_default_signals)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &set);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 60000; i++)
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, 9);
    for (int i = 0; i < 3; i++) {
        pid_t child;
        REQUIRE(posix_spawn(&child, "/bin/true", &actions, &attributes, (char *[]){ "true", NULL },
                            environ) == 0 &&
                reap(child) == 0);
    }
    marker();
}

SCENARIO(by_spawn_with_no_wait)
{
    spawn_marker();
}

SCENARIO(by_shell)
{
    setenv("SELF", own_path, 1);
    REQUIRE(system("\"$SELF\" just_marker | cat") == 0);
    FILE *stream = popen("exit 3", "r");
    REQUIRE(stream && pclose(stream) == 3 << 8);
}

SCENARIO(by_descriptor)
{
    fexecve(open(own_path, O_RDONLY), (char *[]){ "x", "just_marker", NULL }, environ);
    REQUIRE(!"exec");
}

SCENARIO(after_failed_exec)
{
    work();
    REQUIRE(execlp("no-such-program", "x", NULL) != 0 && errno == ENOENT);
    REQUIRE(execl("/", "x", NULL) != 0 && errno == EACCES);
    marker();
}

static void *exec_marker(void *unused)
{
    work();
    become("just_marker");
    return unused;
}

SCENARIO(exec_from_second_thread)
{
    thread_start(exec_marker, NULL);
    allocate_for_ever(NULL);
}

SCENARIO(exec_in_another_folder)
{
    REQUIRE(chdir("/") == 0);
    become("just_marker");
}

SCENARIO(exec_with_chosen_environment)
{
    marker();
    execle("/usr/bin/env", "env", NULL, (char *[]){ "ONLY=this", NULL });
}

SCENARIO(daemon_closes_everything)
{
    REQUIRE(daemon(0, 0) == 0);
    closefrom(0);
    if (fork() == 0)
        become("just_marker");
}

static void allocate(void)
{
    free(strdup(own_path));
    allocate_and_free(10);
}

SCENARIO(fork_among_threads)
{
    pthread_atfork(allocate, allocate, allocate);
    thread_start(allocate_for_ever, NULL);
    thread_start(allocate_for_ever, NULL);
    for (int i = 0; i < 30; i++)
        in_child(allocate);
    in_child(marker);
}

static void thread_in_child(void)
{
    thread_join(thread_start(marker_thread, NULL));
}

static void *fork_from_thread(void *unused)
{
    in_child(thread_in_child);
    return unused;
}

SCENARIO(fork_from_second_thread)
{
    thread_join(thread_start(fork_from_thread, NULL));
}

/* Copying its page tables takes many ticks. */
SCENARIO(fork_large_process)
{
    const size_t bytes = (size_t)4 << 30;
    char *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    need(memory != MAP_FAILED);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += 2 << 20)
        memory[at] = 1;
    in_child(marker);
}

SCENARIO(nothing_else_is_there)
{
    marker();
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    printf("%d descriptors, %d threads\n", count_entries("/proc/self/fd"), count_entries("/proc/self/task"));
}

HELPER(reap_all)
{
    if (fork() == 0) {
        if (fork() == 0)
            marker();
        _exit(0);
    }
    int children = 0;
    while (wait(NULL) > 0)
        children++;
    REQUIRE(errno == ECHILD && children == 2);
}

SCENARIO(subreaper)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    become("reap_all");
}

/* Runs a command as a subreaper from its first instruction. */
HELPER(as_subreaper)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    execvp(own_arguments[2], own_arguments + 2);
}

/* Runs a command, which the test has made unfit for profiling. */
HELPER(parent_of)
{
    marker();
    pid_t child;
    REQUIRE(posix_spawn(&child, own_arguments[2], NULL, NULL, own_arguments + 2, environ) == 0);
    REQUIRE(reap(child) == 0);
}
