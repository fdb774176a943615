/* tour.c: does all that makes the library act, perhaps under a seccomp filter.
 *   tour [allow|deny kill|errno NUMBER,NUMBER...] [run PROGRAM... | vfork | STOP...] */
#include "tests/subject.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <ringprof.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char *own_path, *first_environment[1000];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static bool is_done;

static void install_filter(char **words)
{
    struct sock_filter steps[1000] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0) };
    unsigned short count = 1;
    bool allows = strcmp(words[0], "allow") == 0;
    unsigned refusal = strcmp(words[1], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
    for (char *at = words[2]; *at; at += *at == ',') {
        steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strtoul(at, &at, 10), 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, allows ? SECCOMP_RET_ALLOW : refusal);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, allows ? refusal : SECCOMP_RET_ALLOW);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &(struct sock_fprog){ count, steps }) == 0);
}

#define WORK(name)                   \
    DISTINCT static void name(void)  \
    {                                \
        RINGPROF_SCOPE(#name);       \
        void *block = malloc(12345); \
        USE(block);                  \
        free(block);                 \
        SPIN_MS(5);                  \
    }

WORK(in_main)
WORK(in_thread)
WORK(in_fork)
WORK(in_new_program)

static void *wake_main(void *unused)
{
    pthread_mutex_lock(&mutex);
    is_done = true;
    pthread_cond_signal(&condition);
    in_thread();
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void threads(void)
{
    for (int i = 0; i < 2; i++) {
        pthread_mutex_lock(&mutex);
        pthread_t thread = thread_start(wake_main, NULL);
        for (is_done = false; !is_done;)
            pthread_cond_wait(&condition, &mutex);
        pthread_mutex_unlock(&mutex);
        pthread_join(thread, NULL);
    }
}

static void reap(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* With the environment from before the filter, as a shell keeps it. */
static void become_new_program(void)
{
    execve(own_path, (char *[]){ own_path, "new", NULL }, first_environment);
    _exit(98);
}

static void children(void)
{
    pid_t child = fork();
    if (child == 0) {
        in_fork();
        become_new_program();
    }
    reap(child);
    REQUIRE(posix_spawn(&child, own_path, NULL, NULL, (char *[]){ own_path, "new", NULL },
                        first_environment) == 0);
    reap(child);
}

static void plugin(void)
{
    void *library = dlopen("libsandbox_plugin.so", RTLD_NOW);
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "plugin_work"))();
    dlclose(library);
    munmap(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
}

static void scope(void)
{
    ringprof_start("time,allocations,timers,wall,locks");
    threads();
    ringprof_stop();
}

static void on_signal(int number)
{
    (void)number;
}

static void own_sigprof(void)
{
    signal(SIGPROF, on_signal);
    raise(SIGPROF);
    in_main();
}

static const struct {
    const char *name;
    void (*visit)(void);
} stops[] = { { "main", in_main }, { "threads", threads },    { "children", children }, { "plugin", plugin },
              { "scope", scope },  { "signal", own_sigprof }, { "new", in_new_program } };

int main(int argc, char **argv)
{
    if (getenv("TOUR_IS_TRACED"))
        syscall(SYS_getpgid, 0); /* Marks the end of the start. */
    own_path = *argv++;
    for (size_t i = 0; environ[i] && i + 1 < sizeof first_environment / sizeof *first_environment; i++)
        first_environment[i] = environ[i];
    if (argc > 4 && strcmp(argv[3], "vfork") == 0) {
        pid_t child = vfork(); /* NOLINT: as some launchers do. */
        if (child == 0) {
            install_filter(argv); /* NOLINT */
            become_new_program();
        }
        reap(child);
        in_main();
        return 0;
    }
    if (argc > 3 && (strcmp(*argv, "allow") == 0 || strcmp(*argv, "deny") == 0)) {
        install_filter(argv);
        argv += 3;
    }
    if (*argv && strcmp(*argv, "run") == 0)
        return execvp(argv[1], argv + 1);
    for (; *argv; argv++)
        for (size_t i = 0; i < sizeof stops / sizeof *stops; i++)
            if (strcmp(*argv, stops[i].name) == 0)
                stops[i].visit();
    return 0;
}
