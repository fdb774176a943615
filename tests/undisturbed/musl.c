/* Built with musl-gcc: a program, with -DPLUGIN a library for it, and with -DEARLY one to preload.
 * With arguments it runs that command. Otherwise it prints what it finds of its C library, and exits with 7.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(value) printf("%s: %ld\n", #value, (long)(value))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

#if defined PLUGIN
void *(*allocator(void))(size_t)
{
    return pthread_mutex_trylock(&mutex) == 0 ? malloc : NULL;
}
#elif defined EARLY
static void *(*volatile allocate)(size_t, size_t);
static int (*volatile lock)(pthread_mutex_t *), (*volatile unlock)(pthread_mutex_t *);
static void (*volatile release)(void *);

static __attribute__((destructor)) void use_copies(void)
{
    release(allocate(10, 10));
    SHOW(lock(&mutex));
    SHOW(unlock(&mutex));
}

static __attribute__((constructor)) void copy_addresses(void)
{
    unsetenv("LD_PRELOAD"); /* The shell could not load this library. */
    allocate = calloc;
    release = free;
    lock = pthread_mutex_lock;
    unlock = pthread_mutex_unlock;
    use_copies();
}
#else
/* glibc has it, and musl has not. */
extern int on_exit(void (*)(int, void *), void *) __attribute__((weak)); /* NOLINT */

static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int turn;
static sigjmp_buf target;

static void *take_turn(void *own)
{
    pthread_mutex_lock(&mutex);
    while (turn != (long)own)
        pthread_cond_wait(&condition, &mutex);
    SHOW(turn++);
    pthread_cond_broadcast(&condition);
    pthread_mutex_unlock(&mutex);
    return strdup("done");
}

static void use_threads(void)
{
    pthread_t threads[4];
    for (long i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, take_turn, (void *)(3 - i));
    void *results[4];
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], &results[i]);
    for (int i = 0; i < 4; i++) {
        puts(results[i]);
        free(results[i]);
    }
}

static void jump_back(int number)
{
    siglongjmp(target, number);
}

static void use_signals(void)
{
    sigset_t set;
    int number;
    SHOW(signal(SIGPROF, jump_back) == SIG_DFL);
    if (!sigsetjmp(target, 1))
        SHOW(raise(SIGPROF));
    SHOW(sigprocmask(SIG_BLOCK, NULL, &set));
    SHOW(sigismember(&set, SIGPROF));
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    SHOW(pthread_sigmask(SIG_BLOCK, &set, NULL));
    raise(SIGUSR1);
    SHOW(sigwait(&set, &number) ?: number);
}

static void use_memory(void)
{
    void *block;
    SHOW(posix_memalign(&block, 4096, 10) ?: (long)block % 4096);
    free(realloc(block, 1 << 20));
    char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(*page);
    SHOW(munmap(page, 4096));
}

static void use_loader(void)
{
    SHOW(dlerror() != NULL);
    SHOW(on_exit != NULL);
    SHOW(dlsym(RTLD_DEFAULT, "pvalloc") != NULL);
    SHOW(dlsym(RTLD_DEFAULT, "_Znwm") != NULL);
    SHOW(dlsym(RTLD_DEFAULT, "ringprof_v1") != NULL);
    void *plugin = dlopen("libplugin.so", RTLD_NOW);
    void *(*(*allocator)(void))(size_t) = dlsym(plugin, "allocator");
    SHOW(allocator() == malloc);
    SHOW(dlclose(plugin));
}

static int await(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

static int spawn(char **command)
{
    pid_t child;
    return posix_spawnp(&child, *command, NULL, NULL, command, environ) ? -1 : await(child);
}

static void use_processes(void)
{
    pid_t child = fork();
    if (!child) {
        execlp("sh", "sh", "-c", "exit 3", NULL);
        _exit(1);
    }
    SHOW(await(child));
    SHOW(spawn((char *[]){ "sh", "-c", "exit 4", NULL }));
    SHOW(system("exit 5"));
}

static void say_goodbye(void)
{
    puts("goodbye");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return WEXITSTATUS(spawn(argv + 1));
    SHOW(errno);
    atexit(say_goodbye);
    use_loader();
    use_threads();
    use_memory();
    use_processes();
    use_signals();
    return 7;
}
#endif
