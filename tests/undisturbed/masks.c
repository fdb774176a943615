/* Programs that block signals, wait for them, sleep, or hand their signals on to others. */
#include "tests/undisturbed/scenario.h"

#include <poll.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <ucontext.h>

static volatile sig_atomic_t count;

static void on_count(int number)
{
    (void)number;
    count++;
}

static sigset_t everything(void)
{
    sigset_t set;
    sigfillset(&set);
    return set;
}

static void block_everything(void)
{
    sigset_t set = everything();
    REQUIRE(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);
}

static void change_one(int how, int number)
{
    sigset_t set = { 0 };
    sigaddset(&set, number);
    REQUIRE(sigprocmask(how, &set, NULL) == 0);
}

static bool is_blocked(void)
{
    sigset_t mask;
    REQUIRE(sigprocmask(SIG_SETMASK, NULL, &mask) == 0);
    return sigismember(&mask, SIGPROF);
}

static void *marker_while_blocked(void *unused)
{
    REQUIRE(is_blocked());
    marker();
    sigset_t pending;
    REQUIRE(sigpending(&pending) == 0 && !sigismember(&pending, SIGPROF));
    return unused;
}

SCENARIO(all_blocked_in_thread)
{
    block_everything();
    thread_join(thread_start(marker_while_blocked, NULL));
}

#if __GLIBC_PREREQ(2, 32)
SCENARIO(all_blocked_by_attribute)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t set = everything();
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &set);
    REQUIRE(pthread_create(&thread, &attributes, marker_while_blocked, NULL) == 0);
    thread_join(thread);
}
#endif

SCENARIO(all_blocked_by_system_call)
{
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ UINT64_MAX }, NULL, 8) == 0);
    REQUIRE(syscall(SYS_rt_sigprocmask, -1, 8L, NULL, 8) != 0 && errno == EFAULT);
    marker_while_blocked(NULL);
}

SCENARIO(standard_signals_blocked)
{
    for (int number = 1; number < 32; number++)
        change_one(SIG_BLOCK, number);
    thread_join(thread_start(marker_while_blocked, NULL));
}

SCENARIO(all_blocked_but_sigprof)
{
    block_everything();
    change_one(SIG_UNBLOCK, SIGPROF);
    handle(SIGPROF, on_count, 0);
    REQUIRE(!is_blocked() && raise(SIGPROF) == 0 && count == 1);
    marker();
}

/* Any sequence of changes reads back as the kernel would have it. */
SCENARIO(random_changes)
{
    const uint64_t fixed = 1ULL << (SIGKILL - 1) | 1ULL << (SIGSTOP - 1) | 3ULL << 31;
    marker();
    for (unsigned seed = 0; seed < 40; seed++) {
        pid_t child = fork();
        uint64_t model = 0;
        srandom(seed);
        for (int i = 0; !child && i < 100; i++) {
            uint64_t bits = (uint64_t)random() << 34 ^ random(), choices[] = { 0, ~0ULL, ~0ULL, bits };
            sigset_t set = { { choices[random() % 4] } }, old;
            int how = (int)(random() % 3);
            REQUIRE(sigprocmask(how, &set, &old) == 0 && old.__val[0] == model);
            model =
                how == SIG_UNBLOCK ? model & ~set.__val[0] : (how == SIG_BLOCK ? model : 0) | set.__val[0];
            model &= ~fixed;
        }
        if (!child)
            _exit(0);
        REQUIRE(reap(child) == 0);
    }
}

static void stays_pending(void)
{
    handle(SIGPROF, on_count, 0);
    work();
    sigset_t pending;
    REQUIRE(raise(SIGPROF) == 0 && sigpending(&pending) == 0 && sigismember(&pending, SIGPROF));
    marker();
    REQUIRE(count == 0);
    REQUIRE(sigsuspend(&(sigset_t){ 0 }) != 0 && count == 1 && is_blocked());
}

SCENARIO(pending_among_all)
{
    block_everything();
    stays_pending();
}
SCENARIO(pending_alone)
{
    change_one(SIG_BLOCK, SIGPROF);
    stays_pending();
}

static void jump_both_ways(void (*block)(void))
{
    static sigjmp_buf open_target, blocked_target;
    handle(SIGPROF, on_count, 0);
    if (!sigsetjmp(open_target, 1)) {
        block();
        if (!sigsetjmp(blocked_target, 1)) {
            sigprocmask(SIG_SETMASK, &(sigset_t){ 0 }, NULL);
            siglongjmp(blocked_target, 1);
        }
        REQUIRE(is_blocked());
        siglongjmp(open_target, 1);
    }
    REQUIRE(!is_blocked() && raise(SIGPROF) == 0 && count == 1);
    marker();
}

static void block_sigprof(void)
{
    change_one(SIG_BLOCK, SIGPROF);
}

SCENARIO(jump_restores_all)
{
    jump_both_ways(block_everything);
}
SCENARIO(jump_restores_one)
{
    jump_both_ways(block_sigprof);
}

static ucontext_t first, second;

static void run_unblocked(void)
{
    REQUIRE(!is_blocked());
}

SCENARIO(context_restores_mask)
{
    getcontext(&second);
    second.uc_stack = (stack_t){ .ss_sp = map_stack(65536), .ss_size = 65536 };
    second.uc_link = &first;
    makecontext(&second, run_unblocked, 0);
    block_everything();
    swapcontext(&first, &second);
    marker_while_blocked(NULL);
}

static void *send_after_marker(void *number)
{
    marker();
    kill(getpid(), *(int *)number);
    return NULL;
}

static void wait_for(int number)
{
    block_everything();
    sigset_t set = everything();
    work();
    REQUIRE(sigtimedwait(&set, NULL, &(struct timespec){ 0 }) < 0 && errno == EAGAIN);
    pthread_t thread = thread_start(send_after_marker, &number);
    siginfo_t info;
    REQUIRE(sigwaitinfo(&set, &info) == number && info.si_pid == getpid());
    thread_join(thread);
}

SCENARIO(wait_for_another)
{
    wait_for(SIGTERM);
}
SCENARIO(wait_for_sigprof)
{
    wait_for(SIGPROF);
}

static void read_from_descriptor(int number)
{
    block_everything();
    sigset_t set = everything();
    struct signalfd_siginfo info;
    int fd = signalfd(-1, &set, SFD_NONBLOCK), poller = epoll_create1(0);
    struct epoll_event event = { .events = EPOLLIN };
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
    work();
    REQUIRE(read(fd, &info, sizeof info) < 0 && errno == EAGAIN);
    pthread_t thread = thread_start(send_after_marker, &number);
    REQUIRE(epoll_wait(poller, &event, 1, -1) == 1);
    REQUIRE(read(fd, &info, sizeof info) == sizeof info && (int)info.ssi_signo == number);
    thread_join(thread);
}

SCENARIO(signalfd_for_another)
{
    read_from_descriptor(SIGHUP);
}
SCENARIO(signalfd_for_sigprof)
{
    read_from_descriptor(SIGPROF);
}

SCENARIO(no_call_is_interrupted)
{
    int poller = epoll_create1(0);
    const struct timespec moment = { 0, 1000 };
    marker();
    block_everything();
    for (int i = 0; i < 200; i++) {
        errno = 1234;
        SPIN_US(200);
        free(realloc(calloc(1, i + 1), 2 * i + 1));
        REQUIRE(errno == 1234);
        REQUIRE(nanosleep(&moment, NULL) == 0 && ppoll(NULL, 0, &moment, &(sigset_t){ 0 }) == 0);
        REQUIRE(select(0, NULL, NULL, NULL, &(struct timeval){ 0, 1 }) == 0);
        REQUIRE(epoll_wait(poller, &(struct epoll_event){ 0 }, 1, i % 20 == 0) == 0);
    }
}

/* With no library in it, this shows what the kernel handed over. */
static char *const show_signals[] = { "/bin/grep", "-E", "^(Sig|Shd)(Pnd|Blk|Ign)", "/proc/self/status",
                                      NULL };
static char *const no_variables[] = { NULL };

static void *exec_from_thread(void *unused)
{
    work();
    execve(show_signals[0], show_signals, no_variables);
    return unused;
}

static void hand_on(void)
{
    marker();
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(execve(show_signals[0], show_signals, no_variables));
    REQUIRE(reap(child) == 0);
    REQUIRE(posix_spawn(&child, show_signals[0], NULL, NULL, show_signals, no_variables) == 0 &&
            reap(child) == 0);
    if ((child = fork()) == 0) {
        work();
        syscall(SYS_execve, show_signals[0], show_signals, no_variables);
    }
    REQUIRE(reap(child) == 0);
    REQUIRE(system("exec env -i /bin/grep SigIgn /proc/self/status") == 0);
    /* NOLINTNEXTLINE(cert-env33-c) */
    REQUIRE(pclose(popen("exec env -i /bin/grep SigIgn /proc/self/status", "w")) == 0);
    change_one(SIG_UNBLOCK, SIGCHLD);
    signal(SIGCHLD, SIG_IGN); /* Drops the one that is pending. */
    thread_join(thread_start(exec_from_thread, NULL));
}

SCENARIO(hand_on_defaults)
{
    hand_on();
}
SCENARIO(hand_on_all_blocked)
{
    block_everything();
    hand_on();
}
SCENARIO(hand_on_one_blocked)
{
    block_sigprof();
    hand_on();
}
SCENARIO(hand_on_ignored)
{
    signal(SIGPROF, SIG_IGN);
    hand_on();
}
