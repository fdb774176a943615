/* scopes.c MODE CASE: profiles calls of its own. Only the functions named in_... run inside them. */
#include "tests/inside/cases.h"

#include <dirent.h>
#include <ringprof.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

static const char *mode;
static atomic_int stage;

#define WORK(name, bytes, ms)               \
    DISTINCT static void name(void *unused) \
    {                                       \
        RINGPROF_SCOPE(#name);              \
        for (int i = 0; i < 10; i++) {      \
            void *block = malloc(bytes);    \
            USE(block);                     \
            free(block);                    \
        }                                   \
        SPIN_MS(ms);                        \
        USE(unused);                        \
    }

WORK(before, 1, 40)
WORK(in_call, 100, 250)
WORK(in_worker, 7, 250)
WORK(in_brief, 50, 0)
WORK(after, 3, 40)

static void once(void)
{
    before(NULL);
    errno = EDOM;
    REQUIRE(ringprof_profile(mode, in_call, NULL) == 0 && errno == EDOM);
    fputs("returned\n", stderr);
    after(NULL);
}

static void often(void)
{
    for (int i = 0; i < 10; i++) {
        REQUIRE(ringprof_start(mode) == 0);
        for (int call = 0; call <= i; call++)
            in_brief(NULL);
        REQUIRE(ringprof_stop() == 0);
    }
}

static void not_called(void *unused)
{
    REQUIRE(unused);
}

static void nest(void *unused)
{
    REQUIRE(ringprof_profile_time(not_called, NULL) != 0);
    puts(ringprof_error());
    in_brief(unused);
}

static void messages(void)
{
    REQUIRE(ringprof_check_mode("") == 0 && ringprof_check_mode(" Time_Thread , allocations") == 0);
    REQUIRE(ringprof_check_mode("time,x") != 0 && ringprof_profile("x", not_called, NULL) != 0);
    puts(ringprof_error());
    REQUIRE(ringprof_profile("", in_brief, NULL) == 0 && ringprof_stop() != 0);
    REQUIRE(ringprof_profile_allocations(nest, NULL) == 0);
}

static void *serve(void *unused)
{
    while (stage == 0)
        usleep(500);
    in_worker(unused);
    stage = 2;
    while (stage == 2)
        usleep(500);
    after(unused);
    return NULL;
}

static void share_work(void *unused)
{
    stage = 1;
    in_call(unused);
    while (stage == 1)
        usleep(500);
}

static int count_entries(const char *path)
{
    struct dirent **entries;
    return scandir(path, &entries, NULL, NULL);
}

static void old_thread(void)
{
    int descriptors = count_entries("/proc/self/fd");
    pthread_t worker = thread_start(serve, NULL);
    REQUIRE(ringprof_profile(mode, share_work, NULL) == 0);
    stage = 3;
    pthread_join(worker, NULL);

    /* Nothing is left: no descriptor, no clock, no child and no signal stack. */
    stack_t stack;
    REQUIRE(sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE);
    REQUIRE(count_entries("/proc/self/fd") == descriptors && wait(NULL) < 0);
    FILE *timers = fopen("/proc/self/timers", "re");
    REQUIRE(!timers || fgetc(timers) == EOF);
}

static void *serve_deaf(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    stage = 0;
    while (stage == 0)
        usleep(500);
    SPIN_MS(250);
    stage = 2;
    REQUIRE(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) < 0);
    return unused;
}

static void deaf_thread(void)
{
    stage = -1;
    pthread_t worker = thread_start(serve_deaf, NULL);
    while (stage < 0)
        usleep(500);
    REQUIRE(ringprof_profile(mode, share_work, NULL) == 0);
    stage = 3;
    pthread_join(worker, NULL);
}

static void *work(void *unused)
{
    in_worker(unused);
    return NULL;
}

static void *profile_new_thread(void *unused)
{
    REQUIRE(ringprof_start(mode) == 0);
    pthread_join(thread_start(work, NULL), NULL);
    REQUIRE(ringprof_stop() == 0);
    return unused;
}

static void new_thread(void)
{
    pthread_join(thread_start(profile_new_thread, NULL), NULL);
}

static void exits(void)
{
    ringprof_start(mode);
    in_brief(NULL);
    exit(0);
}

static void leave_thread(void *unused)
{
    in_brief(unused);
    pthread_exit(NULL);
}

static void *profile_and_leave(void *unused)
{
    ringprof_profile(mode, leave_thread, unused);
    return NULL;
}

static void thread_exits(void)
{
    pthread_join(thread_start(profile_and_leave, NULL), NULL);
    REQUIRE(ringprof_stop() != 0);
}

static void profile_in_child(void *unused)
{
    int status;
    if (!fork()) {
        REQUIRE(ringprof_profile(mode, in_call, unused) == 0);
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    in_brief(unused);
}

static void forks(void)
{
    profile_in_child(NULL);
    REQUIRE(ringprof_profile(mode, profile_in_child, NULL) == 0);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *hold(void *unused)
{
    pthread_mutex_lock(&mutex);
    stage = 1;
    usleep(150000);
    pthread_mutex_unlock(&mutex);
    return unused;
}

DISTINCT static void in_wait(void *unused)
{
    pthread_t holder = thread_start(hold, unused);
    while (!stage)
        usleep(500);
    pthread_mutex_lock(&mutex);
    pthread_join(holder, NULL);
}

static void waits(void)
{
    usleep(100000);
    REQUIRE(ringprof_profile(mode, in_wait, NULL) == 0);
}

static void *malloc_once(void *unused)
{
    void *block = malloc(1);
    USE(block);
    free(block);
    return unused;
}

static void *churn(void *unused)
{
    while (!stage) {
        RINGPROF_SCOPE("churn");
        pthread_join(thread_start(malloc_once, unused), NULL);
        int fd = dup(STDIN_FILENO);
        REQUIRE(fd >= 0 && close(fd) == 0);
    }
    return NULL;
}

/* Threads come and go and open files, and a library from before the first scope is unloaded. */
static void crowd(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    pthread_t threads[] = { thread_start(churn, NULL), thread_start(churn, NULL) };
    for (int i = 0; i < 10; i++) {
        REQUIRE(ringprof_profile(mode, in_brief, NULL) == 0);
        REQUIRE(i || (library && dlclose(library) == 0));
    }
    stage = 1;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void *hog(void *unused)
{
    while (!stage)
        malloc_once(unused);
    return NULL;
}

/* With more threads than processors, one is often suspended in the middle of a hook. */
static void hogs(void)
{
    for (long i = 0; i < 3 * sysconf(_SC_NPROCESSORS_ONLN) && i < 24; i++)
        thread_start(hog, NULL);
    for (int i = 0; i < 15; i++)
        REQUIRE(ringprof_profile(mode, in_brief, NULL) == 0);
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        CASE(once),
        CASE(often),
        CASE(messages),
        CASE(old_thread),
        CASE(deaf_thread),
        CASE(new_thread),
        CASE(exits),
        CASE(thread_exits),
        CASE(forks),
        CASE(waits),
        CASE(crowd),
        CASE(hogs),
        { 0 },
    };
    mode = argv[1];
    return run_case(cases, argv[argc - 1]);
}
