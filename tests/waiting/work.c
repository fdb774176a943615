/* work.c: runs the job that its first argument names, with the second as its size. */
#include "tests/waiting/timed.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

DISTINCT static void compute(long ms)
{
    SPIN_MS(ms);
}

DISTINCT static void doze(long ms)
{
    sleep_ms(ms);
}

DISTINCT static void read_zeros(long us)
{
    static char buffer[1 << 20];
    static int fd;
    fd = fd ? fd : open("/dev/zero", O_RDONLY);
    for (long long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + us; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 16; i++)
            REQUIRE(read(fd, buffer, sizeof buffer) == sizeof buffer);
}

/* Half of its CPU time is in read(). */
static void halves(long ms)
{
    for (long long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 1000 * ms, now;
         (now = clock_us(CLOCK_THREAD_CPUTIME_ID)) < end;) {
        read_zeros(50000);
        compute((clock_us(CLOCK_THREAD_CPUTIME_ID) - now) / 1000);
    }
}

DISTINCT static void *await_work(void *unused)
{
    USE(pause());
    return unused;
}

static void pool(long threads)
{
    for (long i = 0; i < threads; i++)
        thread_start(await_work, NULL);
    TIMED(compute, 200);
    TIMED(doze, 600);
}

static void idle(long threads)
{
    for (long i = 0; i < threads; i++)
        thread_start(await_work, NULL);
    compute(5000);
}

static void *compete(void *ms)
{
    TIMED(compute, (long)ms);
    return NULL;
}

/* More threads than CPUs. */
static void crowd(long ms)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t threads[] = { thread_start(compete, (void *)ms), thread_start(compete, (void *)ms) };
    compete((void *)ms);
    REQUIRE(pthread_join(threads[0], NULL) == 0 && pthread_join(threads[1], NULL) == 0);
}

static void secret(long ms)
{
    REQUIRE(prctl(PR_SET_DUMPABLE, 0L) == 0);
    TIMED(compute, ms);
    TIMED(doze, ms);
}

static void child(long ms)
{
    if (fork() == 0)
        TIMED(doze, ms);
    else
        REQUIRE(wait(NULL) > 0);
}

/* The second takes the place of the first. */
static void plugins(long unused)
{
    (void)unused;
    static const char *const names[][2] = { { "libwaiting_plugin.so", "plugin_wait" },
                                            { "libwaiting_other_plugin.so", "other_plugin_wait" } };
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(names[i][0], RTLD_NOW);
        REQUIRE(library);
        ((void (*)(void))dlsym(library, names[i][1]))();
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } jobs[] = { { "compute", compute }, { "halves", halves }, { "pool", pool },       { "crowd", crowd },
                 { "secret", secret },   { "child", child },   { "plugins", plugins }, { "idle", idle } };
    REQUIRE(argc == 3);
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        if (strcmp(argv[1], jobs[i].name) == 0)
            jobs[i].run(atol(argv[2]));
    return 0;
}
