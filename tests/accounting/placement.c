/* placement.c: time that is hard to put in the right place. */
#include "tests/undisturbed/scenario.h"

#include <sched.h>
#include <setjmp.h>
#include <ucontext.h>

/* ---- Forks and masks, around which the library holds or changes signals. */

static void fork_large(pid_t (*call)(void))
{
    enum { BYTES = 400 << 20 };
    char *memory = map(BYTES);
    madvise(memory, BYTES, MADV_NOHUGEPAGE);
    memset(memory, 1, BYTES);
    for (int i = 0; i < 25; i++) {
        pid_t child = call();
        if (child == 0)
            _exit(0);
        REQUIRE(reap(child) == 0);
    }
}

HELPER(large_forks)
{
    fork_large(fork);
}

DISTINCT static pid_t fork_directly(void)
{
    pid_t child = _Fork();
    USE(child);
    return child;
}

HELPER(large_direct_forks)
{
    fork_large(fork_directly);
}

HELPER(changes_its_mask)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    for (long long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 200000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 10000; i++)
            pthread_sigmask(i % 2 ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

/* ---- Each of these may end the time slice just before a tick. They take 200 ms each. */

#define POLLER(name, poll)                                               \
    DISTINCT static void name(void)                                      \
    {                                                                    \
        for (long long end = raw_cpu_us() + 200000; raw_cpu_us() < end;) \
            for (int i = 0; i < 200; i++) {                              \
                USE(poll);                                               \
                for (int turn = 0; turn < 2000; turn++)                  \
                    USE(turn);                                           \
            }                                                            \
    }

static long long raw_cpu_us(void)
{
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

POLLER(polls_thread_clock, clock_us(CLOCK_THREAD_CPUTIME_ID))
POLLER(polls_clock, clock())
POLLER(polls_usage, getrusage(RUSAGE_SELF, &(struct rusage){ 0 }))

DISTINCT static void reads_between_polls(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    for (long long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 200000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 4; i++)
            REQUIRE(read(fd, buffer, sizeof buffer) == sizeof buffer);
}

static void *hog(void *unused)
{
    for (;;)
        USE(unused);
    return NULL;
}

/* Stays on one processor, with two threads that never let go of it. */
static void crowd_the_processor(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_setname_np(thread_start(hog, NULL), "hog");
    pthread_setname_np(thread_start(hog, NULL), "hog");
}

HELPER(polls_on_a_busy_processor)
{
    crowd_the_processor();
    polls_thread_clock();
    polls_clock();
    polls_usage();
    reads_between_polls();
}

DISTINCT static void polls_once(void)
{
    USE(clock());
}

/* The ticks are dodged by calls that no hook sees, so the one that it does see is not to blame. */
HELPER(polls_seldom)
{
    crowd_the_processor();
    for (int i = 0; i < 20; i++) {
        for (long long end = raw_cpu_us() + 20000; raw_cpu_us() < end;)
            for (int turn = 0; turn < 2000; turn++)
                USE(turn);
        polls_once();
    }
}

/* ---- A handler on an alternate stack that has no room for a second signal. */

enum { TIGHT_BYTES = 8192 };
static stack_t tight;
static sigjmp_buf recovery;
static ucontext_t resumption;

DISTINCT static void handler_work(void)
{
    for (int i = 0; i < 200000; i++)
        USE(i);
}

DISTINCT static void on_tight_stack(int number)
{
    stack_t seen;
    REQUIRE((size_t)((char *)__builtin_frame_address(0) - (char *)tight.ss_sp) < TIGHT_BYTES);
    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == tight.ss_sp && seen.ss_flags == SS_ONSTACK);
    REQUIRE(sigaltstack(&tight, NULL) != 0 && errno == EPERM);
    handler_work();
    if (number == SIGUSR2)
        siglongjmp(recovery, 1);
    if (number == SIGURG)
        setcontext(&resumption);
}

static void *raise_on_tight_stack(void *number)
{
    volatile int signal_number = (int)(intptr_t)number;
    tight = (stack_t){ .ss_sp = map_stack(TIGHT_BYTES), .ss_size = TIGHT_BYTES };
    handle(signal_number, on_tight_stack, SA_ONSTACK | SA_NODEFER);
    need(sigaltstack(&tight, NULL) == 0);
    volatile long long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 200000;
    getcontext(&resumption);
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < end)
        if (!sigsetjmp(recovery, false))
            raise(signal_number);
    sigset_t mask;
    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && mask.__val[0] == 0);
    stack_t seen;
    struct sigaction action;
    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == tight.ss_sp && seen.ss_flags == 0);
    REQUIRE(sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == on_tight_stack);
    REQUIRE(!(action.sa_flags & SA_SIGINFO));
    REQUIRE(!sigismember(&action.sa_mask, SIGPROF) && signal(signal_number, SIG_DFL) == on_tight_stack);
    return NULL;
}

HELPER(tight_handler_returns)
{
    raise_on_tight_stack((void *)SIGUSR1);
}

HELPER(tight_handler_switches)
{
    raise_on_tight_stack((void *)SIGURG);
}

HELPER(tight_handler_jumps)
{
    thread_join(thread_start(raise_on_tight_stack, (void *)SIGUSR2));
}

/* ---- Stacks of any depth, with two outer ends whose frames have the same size. */

DISTINCT static void bottom(void)
{
    allocate_and_free(1000);
    SPIN_MS(60);
    usleep(60000);
}

DISTINCT static void descend(long depth)
{
    if (depth)
        descend(depth - 1);
    else
        bottom();
    allocate_and_free(1);
    USE(depth);
}

DISTINCT static void first_way(long depth)
{
    descend(depth);
    USE(1);
}

DISTINCT static void second_way(long depth)
{
    descend(depth);
    USE(2);
}

HELPER(deep)
{
    first_way(atol(own_arguments[2]));
    second_way(atol(own_arguments[2]));
    USE(0);
}
