/* starts JOB COUNT: starts that many processes or threads, and prints what one of them costs. */
#include "tests/subject.h"

#include <string.h>
#include <sys/wait.h>

static pthread_barrier_t all_started;

static void *allocate_once(void *unused)
{
    void *block = malloc(32);
    USE(block);
    free(block);
    return unused;
}

static void *spin(void *unused)
{
    SPIN_US(500);
    return unused;
}

static void *idle(void *unused)
{
    allocate_once(NULL);
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

static void run_child(int execs)
{
    pid_t child = fork();
    if (child == 0) {
        allocate_once(NULL);
        if (execs)
            execl("/bin/true", "true", (char *)NULL);
        _exit(execs);
    }
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static double resident_kib(void)
{
    long pages;
    FILE *in = fopen("/proc/self/statm", "re");
    REQUIRE(in && fscanf(in, "%*d %ld", &pages) == 1);
    fclose(in);
    return (double)pages * getpagesize() / 1024;
}

static double idle_threads_kib(int count)
{
    double before = resident_kib();
    pthread_barrier_init(&all_started, NULL, count + 1);
    for (int i = 0; i < count; i++)
        thread_start(idle, NULL);
    pthread_barrier_wait(&all_started);
    return resident_kib() - before;
}

static double one_by_one_us(const char *job, int count)
{
    long long start = clock_us(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++) {
        if (strcmp(job, "thread") == 0)
            pthread_join(thread_start(allocate_once, NULL), NULL);
        else if (strcmp(job, "spin") == 0)
            pthread_join(thread_start(spin, NULL), NULL);
        else
            run_child(strcmp(job, "exec") == 0);
    }
    return (double)(clock_us(CLOCK_MONOTONIC) - start);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    int count = atoi(argv[2]);
    double total = strcmp(argv[1], "idle") == 0 ? idle_threads_kib(count) : one_by_one_us(argv[1], count);
    printf("%f\n", total / count);
    return 0;
}
