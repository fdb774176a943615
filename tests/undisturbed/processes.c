/* Ways to start processes and programs, and to end them. */
#include "tests/undisturbed/scenario.h"

#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>

HELPER(just_marker)
{
    marker();
}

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

static pid_t spawn_marker(void)
{
    pid_t child;
    REQUIRE(posix_spawn(&child, own_path, NULL, NULL, (char *[]){ own_path, "just_marker", NULL }, environ) ==
            0);
    return child;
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

static void *allocate_for_ever(void *unused)
{
    for (;; usleep(1))
        for (int i = 0; i < 100; i++)
            allocate_and_free(1 + i * 50);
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

SCENARIO_ENDING(end_by_exit, 7)
{
    marker();
    exit(7);
}
SCENARIO_ENDING(end_at_once, 8)
{
    marker();
    _Exit(8);
}
SCENARIO_ENDING(end_by_system_call, 9)
{
    marker();
    syscall(SYS_exit_group, 9);
}
SCENARIO_ENDING(end_by_quick_exit, 10)
{
    at_quick_exit(marker);
    quick_exit(10);
}
SCENARIO_ENDING(end_by_abort, 128 + SIGABRT)
{
    marker();
    abort();
}
SCENARIO_ENDING(end_by_interrupt, 128 + SIGINT)
{
    marker();
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}
SCENARIO_ENDING(end_by_termination, 128 + SIGTERM)
{
    marker();
    raise(SIGTERM);
}
SCENARIO_ENDING(end_by_kill, 128 + SIGKILL)
{
    thread_start(allocate_for_ever, NULL);
    marker();
    raise(SIGKILL);
}

SCENARIO_ENDING(end_by_crash, 128 + SIGSEGV)
{
    marker();
    *(volatile char *)(map_stack(1) - 1) = 1;
}

static void *exit_from_thread(void *unused)
{
    marker();
    exit(unused ? 0 : 11);
}

SCENARIO_ENDING(end_from_second_thread, 11)
{
    thread_start(exit_from_thread, NULL);
    allocate_for_ever(NULL);
}

SCENARIO(end_with_last_thread)
{
    thread_start(marker_thread, NULL);
    pthread_exit(NULL);
}

SCENARIO(in_exit_handler)
{
    atexit(marker);
}

static void on_thread_end(void *unused)
{
    marker_thread(unused);
}

static void *leave_a_value(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

SCENARIO(in_thread_destructor)
{
    pthread_key_t key;
    pthread_key_create(&key, on_thread_end);
    thread_join(thread_start(leave_a_value, &key));
}

static bool marks_at_end;

SCENARIO(in_destructor)
{
    marks_at_end = true;
}
SCENARIO(in_constructor)
{
}

__attribute__((constructor)) static void construct(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "in_constructor") == 0)
        marker();
}

__attribute__((destructor)) static void destruct(void)
{
    if (marks_at_end)
        marker();
}

/* Works in steps of 10 ms, and writes a byte after each. */
HELPER(steps)
{
    for (int left = atoi(own_arguments[2]); left; left--) {
        SPIN_MS(10);
        for (int i = 0; i < 20000; i++)
            allocate_and_free(16);
        REQUIRE(write(STDOUT_FILENO, ".", 1) == 1);
    }
}

/* Works, reports its process id, waits for a line, and then fills its rings in several processes. */
static void fill_rings(void)
{
    for (int i = 0; i < 100000; i++)
        allocate_and_free(16);
}

HELPER(two_halves)
{
    marker();
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    getchar();
    fill_rings();
    for (int i = 0; i < 20; i++)
        in_child(fill_rings);
    REQUIRE(reap(spawn_marker()) == 0);
    puts("done");
}

static volatile sig_atomic_t interrupts;

static void on_interrupt(int number)
{
    (void)number;
    interrupts++;
}
static void on_terminate(int number)
{
    (void)number;
    _exit(interrupts);
}

HELPER(count_interrupts)
{
    struct sigaction action = { .sa_handler = on_interrupt };
    sigfillset(&action.sa_mask);
    sigaction(SIGRTMIN, &action, NULL); /* These queue, so a second one cannot hide in the first. */
    handle(SIGRTMIN + 1, on_terminate, 0);
    close(STDOUT_FILENO);
    for (;;)
        pause();
}

static void *live_briefly(void *unused)
{
    SPIN_US(500);
    return unused;
}

static void report_cpu_time(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%lld\n",
           (clock_us(CLOCK_PROCESS_CPUTIME_ID) + children.ru_utime.tv_usec + children.ru_stime.tv_usec) /
                   1000 +
               (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000);
}

HELPER(short_threads)
{
    for (int i = 0; i < 1000; i++)
        thread_join(thread_start(live_briefly, NULL));
    report_cpu_time();
}

HELPER(brief)
{
    SPIN_US(500);
}

static void become_brief(void)
{
    become("brief");
}

HELPER(short_processes)
{
    for (int i = 0; i < 150; i++) {
        in_child(brief);
        in_child(become_brief);
    }
    report_cpu_time();
}

HELPER(killed_children)
{
    for (int i = 0; i < 15; i++) {
        pid_t child = fork();
        if (child == 0) {
            in_child(work);
            work();
            raise(SIGKILL);
        }
        REQUIRE(reap(child) == 128 + SIGKILL);
    }
    report_cpu_time();
}

HELPER(long_work)
{
    SPIN_MS(200);
}

static void become_unseen(void)
{
    execle(own_path, own_path, "long_work", NULL, (char *[]){ NULL });
}

HELPER(unseen_child)
{
    marker();
    in_child(become_unseen);
    report_cpu_time();
}

/* Runs a command, which the test has made unfit for profiling. */
HELPER(parent_of)
{
    marker();
    pid_t child;
    REQUIRE(posix_spawn(&child, own_arguments[2], NULL, NULL, own_arguments + 2, environ) == 0);
    REQUIRE(reap(child) == 0);
}
