/* scenario.h: a program of many scenarios. With no argument it lists them, each with the status that it
 * should end with. A scenario checks itself, and calls marker() where that is hard to record. */
#pragma once

#include "tests/subject.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { CANNOT_RUN_HERE = 77 };

struct scenario {
    const char *name;
    void (*run)(void);
    int status; /* -1: it only serves another scenario or test. */
    struct scenario *next;
};

static struct scenario *scenarios;
static char own_path[PATH_MAX], **own_arguments;
static bool is_bare;

#define SCENARIO_ENDING(name, status)                                    \
    static void name(void);                                              \
    __attribute__((constructor(101))) static void add_##name(void)       \
    {                                                                    \
        static struct scenario scenario = { #name, name, status, NULL }; \
        scenario.next = scenarios;                                       \
        scenarios = &scenario;                                           \
    }                                                                    \
    static void name(void)

#define SCENARIO(name) SCENARIO_ENDING(name, 0)
#define HELPER(name) SCENARIO_ENDING(name, -1)

DISTINCT __attribute__((unused)) static void marker(void)
{
    void *block = malloc(12345);
    USE(block);
    free(block);
    SPIN_MS(is_bare ? 1 : 30);
}

DISTINCT __attribute__((unused)) static void allocate_and_free(size_t size)
{
    void *block = malloc(size);
    USE(block);
    free(block);
}

/* Long enough for several ticks to arrive. */
DISTINCT __attribute__((unused)) static void work(void)
{
    SPIN_MS(is_bare ? 1 : 15);
}

static inline void *marker_thread(void *argument)
{
    marker();
    return argument;
}

static inline void thread_join(pthread_t thread)
{
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static inline void in_small_thread(void *(*function)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    REQUIRE(pthread_create(&thread, &attributes, function, NULL) == 0);
    thread_join(thread);
}

static inline void need(bool condition)
{
    if (!condition)
        _exit(CANNOT_RUN_HERE);
}

static inline int reap(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline void in_child(void (*function)(void))
{
    pid_t child = fork();
    if (child == 0) {
        function();
        _exit(0);
    }
    REQUIRE(reap(child) == 0);
}

static inline void become(const char *scenario)
{
    execl(own_path, own_path, scenario, NULL);
    REQUIRE(!"exec");
}

static inline void handle(int number, void (*handler)(int), int flags)
{
    REQUIRE(sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL) == 0);
}

static inline char *map(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

/* Whatever runs off its low end faults. */
static inline char *map_stack(size_t bytes)
{
    size_t page = getpagesize();
    char *memory = map(page + bytes);
    REQUIRE(mprotect(memory, page, PROT_NONE) == 0);
    return memory + page;
}

static inline void set_limit(int resource, rlim_t value)
{
    REQUIRE(setrlimit(resource, &(struct rlimit){ value, value }) == 0);
}

static inline int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    REQUIRE(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static inline void *allocate_for_ever(void *unused)
{
    for (;; usleep(1))
        for (int i = 0; i < 100; i++)
            allocate_and_free(1 + i * 50);
    return unused;
}

static inline pid_t spawn_marker(void)
{
    pid_t child;
    REQUIRE(posix_spawn(&child, own_path, NULL, NULL, (char *[]){ own_path, "just_marker", NULL }, environ) ==
            0);
    return child;
}

HELPER(just_marker)
{
    marker();
}

int main(int argc, char **argv)
{
    USE(realpath(argv[0], own_path));
    own_arguments = argv;
    is_bare = !getenv("LD_PRELOAD");
    for (const struct scenario *scenario = scenarios; scenario; scenario = scenario->next)
        if (argc == 1 && scenario->status >= 0) {
            printf("%s %d\n", scenario->name, scenario->status);
        } else if (argc > 1 && strcmp(argv[1], scenario->name) == 0) {
            scenario->run();
            return 0;
        }
    return argc == 1 ? 0 : 2;
}
