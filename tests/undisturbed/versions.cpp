// versions.cpp: calls the functions that glibc has in two versions, and prints what tells those apart.
#include "tests/subject.h"

#include <cstring>
#include <dlfcn.h>
#include <initializer_list>
#include <spawn.h>
#include <sys/wait.h>

#if defined(OLD) && defined(__x86_64__)
__asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5\n"
        ".symver posix_spawnp, posix_spawnp@GLIBC_2.2.5\n"
        ".symver quick_exit, quick_exit@GLIBC_2.10\n"
        ".symver pthread_cond_init, pthread_cond_init@GLIBC_2.2.5\n"
        ".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.2.5\n"
        ".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5\n"
        ".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver pthread_cond_broadcast, pthread_cond_broadcast@GLIBC_2.2.5");
#elif defined(OLD)
__asm__(".symver quick_exit, quick_exit@GLIBC_2.17");
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition;

struct farewell {
    ~farewell()
    {
        dprintf(STDOUT_FILENO, "destructor\n");
    }
};

static void try_spawn(const char *name, decltype(posix_spawn) *spawn, char *script)
{
    pid_t child;
    char *arguments[] = { script, nullptr };
    int failure = spawn(&child, script, nullptr, nullptr, arguments, environ);
    REQUIRE(failure || waitpid(child, nullptr, 0) == child);
    dprintf(STDOUT_FILENO, "%s %s\n", name, strerror(failure));
}

static void *wake(void *how)
{
    pthread_mutex_lock(&mutex);
    REQUIRE((how ? pthread_cond_broadcast(&condition) : pthread_cond_signal(&condition)) == 0);
    pthread_mutex_unlock(&mutex);
    return nullptr;
}

// An old condition is one pointer, and leaves the rest alone.
static void try_condition()
{
    memset(&condition, 0xff, sizeof condition);
    pthread_cond_init(&condition, nullptr);
    pthread_mutex_lock(&mutex);
    thread_start(wake, nullptr);
    REQUIRE(pthread_cond_wait(&condition, &mutex) == 0);
    thread_start(wake, &condition);
    const timespec deadline = { time(nullptr) + 20, 0 };
    REQUIRE(pthread_cond_timedwait(&condition, &mutex, &deadline) == 0);
    dprintf(STDOUT_FILENO, "condition %s\n", condition.__size[sizeof(void *) + 7] ? "short" : "whole");
}

int main(int, char **argv)
{
    try_spawn("posix_spawn", posix_spawn, argv[1]);
    try_spawn("posix_spawnp", posix_spawnp, argv[1]);
    for (const char *name :
         { "pidfd_spawn", "_Fork", "execveat", "epoll_pwait2", "thrd_create", "pthread_cond_clockwait" })
        dprintf(STDOUT_FILENO, "%s %s\n", name, dlsym(RTLD_DEFAULT, name) ? "exists" : "is missing");
    dlopen("/no/such/library", RTLD_NOW);
    int *volatile first = new int;
    dprintf(STDOUT_FILENO, "dlerror %s\n", dlerror() ? "is kept" : "is lost");
    delete first;
    try_condition();
    static thread_local farewell last;
    USE(&last);
    quick_exit(0);
}
