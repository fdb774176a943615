/* scenes.c: what an older kernel could make go wrong. The argument names the scene. */
#include "tests/subject.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

static DISTINCT void compute(void)
{
    SPIN_MS(300);
}

/* A pending signal cuts this read short, and fails this poll. */
static DISTINCT void call_kernel(void)
{
    static char bytes[4 << 20];
    static struct pollfd fds[200];
    int zero = open("/dev/zero", O_RDONLY), ends[2];
    REQUIRE(pipe(ends) == 0);
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        fds[i] = (struct pollfd){ ends[0], POLLIN, 0 };
    for (long long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 400000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int turn = 0; turn < 20; turn++) {
            REQUIRE(read(zero, bytes, sizeof bytes) == sizeof bytes);
            REQUIRE(poll(fds, sizeof fds / sizeof *fds, 0) == 0);
        }
}

static void calls(void)
{
    call_kernel();
    compute();
}

static DISTINCT void allocate(size_t bytes)
{
    for (int i = 0; i < 1000; i++) {
        void *block = malloc(bytes);
        USE(block);
        free(block);
    }
}

static DISTINCT void in_parent(void)
{
    allocate(100);
    USE(0);
}

static DISTINCT void in_child(void)
{
    allocate(7);
    SPIN_MS(50);
}

static pid_t fork_by_libc(void)
{
    return fork();
}

static pid_t fork_without_handlers(void)
{
    return _Fork();
}

static pid_t fork_by_number(void)
{
    return (pid_t)syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);
}

static pid_t fork_past_hooks(void)
{
#ifdef __x86_64__
    long result = SYS_fork;
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
#else
    register long number __asm__("x8") = SYS_clone, result __asm__("x0") = SIGCHLD, stack __asm__("x1") = 0;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(stack) : "memory");
#endif
    return (pid_t)result;
}

static void await(pid_t child, int wanted)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == wanted);
}

static void forks(void)
{
    pid_t (*const ways[])(void) = { fork_by_libc, fork_without_handlers, fork_by_number, fork_past_hooks };
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        pid_t child = ways[i]();
        if (!child) {
            /* Some of these land where the parent has its rings. */
            for (int turn = 0; turn < 64; turn++)
                USE(mmap(NULL, 65536, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
            in_child();
            _exit(0);
        }
        in_parent();
        await(child, 0);
    }
    pid_t child = vfork(); /* NOLINT: it has another pid, and is no fork. */
    if (!child)
        _exit(0);
    await(child, 0);
    in_parent();
}

/* The child is a zombie for a while, and the parent ends with no word. */
static void ends(void)
{
    pid_t child = fork();
    if (!child) {
        usleep(20000);
        raise(SIGTERM);
    }
    REQUIRE(waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT) == 0);
    sleep(1);
    await(child, SIGTERM);
    raise(SIGKILL);
}

/* A thread that reads its CPU clock, and sleeps through the ticks, is sent a signal to make up for them. */
static void no_queue(void)
{
    REQUIRE(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }) == 0);
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < 150000) {
        for (long long last = clock_us(CLOCK_MONOTONIC_COARSE); last == clock_us(CLOCK_MONOTONIC_COARSE);)
            usleep(100);
        for (long long end = clock_us(CLOCK_MONOTONIC) + tick.tv_nsec / 2000;
             clock_us(CLOCK_MONOTONIC) < end;)
            continue;
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = { { "calls", calls }, { "forks", forks }, { "ends", ends }, { "no_queue", no_queue } };
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            return 0;
        }
    return 2;
}
