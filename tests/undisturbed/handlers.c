/* Programs with their own use for SIGPROF, for handlers and for alternate stacks. */
#include "tests/undisturbed/scenario.h"

#include <semaphore.h>
#include <setjmp.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <ucontext.h>

#define FRAME_BYTES (getauxval(AT_MINSIGSTKSZ) ?: BY_PROCESSOR(3584, 5120)) /* Of a signal. */

static volatile sig_atomic_t count;
static sigjmp_buf target;
static volatile size_t too_much = SIZE_MAX;

static void on_count(int number)
{
    (void)number;
    count++;
}
static void on_marker(int number)
{
    (void)number;
    marker();
}
static void on_jump(int number)
{
    siglongjmp(target, number);
}

static void repeat(int timer, long us)
{
    REQUIRE(setitimer(timer, &(struct itimerval){ { 0, us }, { 0, us } }, NULL) == 0);
}

SCENARIO(handler_gets_only_its_own)
{
    handle(SIGPROF, on_count, 0);
    work();
    REQUIRE(count == 0 && raise(SIGPROF) == 0 && count == 1);
    marker();
    REQUIRE(count == 1 && kill(getpid(), SIGPROF) == 0 && count == 2);
}

SCENARIO(interval_timer)
{
    signal(SIGPROF, on_count);
    repeat(ITIMER_PROF, 10000);
    while (count < 2)
        work();
    marker();
    REQUIRE(count <= clock_us(CLOCK_PROCESS_CPUTIME_ID) / 4000 + 2);
}

static void on_own_timer(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGPROF && context && info->si_code == SI_TIMER && info->si_value.sival_int == 42);
    count++;
}

SCENARIO(posix_timer)
{
    sigaction(SIGPROF, &(struct sigaction){ .sa_sigaction = on_own_timer, .sa_flags = SA_SIGINFO }, NULL);
    timer_t timer;
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF, .sigev_value = { 42 } };
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){ { 0, 3000000 }, { 0, 3000000 } }, NULL);
    marker();
    REQUIRE(nanosleep(&(struct timespec){ 10, 0 }, NULL) != 0 && errno == EINTR && count);
}

static sem_t answered;

static void on_answer(int number)
{
    (void)number;
    sem_post(&answered);
}

static void *spin_until_counted(void *unused)
{
    marker();
    while (!count)
        continue;
    return unused;
}

/* As a runtime's own sampler does. One signal lost by merging with ours would hang it. */
SCENARIO(every_signal_is_answered)
{
    sem_init(&answered, 0, 0);
    handle(SIGPROF, on_answer, 0);
    pthread_t thread = thread_start(spin_until_counted, NULL);
    for (long long end = clock_us(CLOCK_MONOTONIC) + 100000; clock_us(CLOCK_MONOTONIC) < end;)
        REQUIRE(pthread_kill(thread, SIGPROF) == 0 && sem_wait(&answered) == 0);
    count = 1;
    thread_join(thread);
}

static ucontext_t tasks[2];

static void on_preempt(int number)
{
    (void)number;
    int leaving = count++ % 2;
    swapcontext(&tasks[leaving], &tasks[!leaving]);
}

static void run_forever(void)
{
    for (;;)
        work();
}

SCENARIO(preemptive_tasks)
{
    getcontext(&tasks[1]);
    tasks[1].uc_stack = (stack_t){ .ss_sp = map_stack(65536), .ss_size = 65536 };
    makecontext(&tasks[1], run_forever, 0);
    handle(SIGPROF, on_preempt, SA_RESTART);
    repeat(ITIMER_PROF, 1000);
    while (count < 8)
        work();
    repeat(ITIMER_PROF, 0);
    marker();
}

SCENARIO_ENDING(default_action_kills, 128 + SIGPROF)
{
    marker();
    raise(SIGPROF);
}

SCENARIO_ENDING(one_shot_handler, 128 + SIGPROF)
{
    handle(SIGPROF, on_count, (int)SA_RESETHAND);
    marker();
    REQUIRE(raise(SIGPROF) == 0 && count == 1);
    raise(SIGPROF);
}

static void set_every_action(sighandler_t handler, sighandler_t expected)
{
    for (int number = 1; number < NSIG; number++) {
        sighandler_t before = signal(number, handler);
        REQUIRE(before == expected || before == SIG_ERR || (number != SIGPROF && number < SIGRTMIN));
    }
}

SCENARIO(reset_and_ignore_everything)
{
    set_every_action(SIG_DFL, SIG_DFL);
    work();
    set_every_action(SIG_IGN, SIG_DFL);
    raise(SIGPROF);
    marker();
    set_every_action(SIG_DFL, SIG_IGN);
}

SCENARIO(reset_by_system_call)
{
    for (int number = 1; number < NSIG; number++) {
        uintptr_t action[4] = { (uintptr_t)SIG_DFL }, old[4] = { 0 };
        syscall(SYS_rt_sigaction, number, action, old, 8);
        REQUIRE(old[0] == (uintptr_t)SIG_DFL || old[0] == (uintptr_t)SIG_IGN);
    }
    marker();
}

static void on_marker_with_all_blocked(int number)
{
    sigset_t mask;
    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGPROF));
    marker();
    _exit(number);
}

SCENARIO_ENDING(handler_blocks_everything, SIGUSR1)
{
    struct sigaction action = { .sa_handler = on_marker_with_all_blocked }, read_back;
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    REQUIRE(sigaction(SIGUSR1, NULL, &read_back) == 0 && sigismember(&read_back.sa_mask, SIGPROF));
    raise(SIGUSR1);
}

static void on_work_unnoticed(int number)
{
    sigset_t pending;
    work();
    REQUIRE(number && sigpending(&pending) == 0 && !sigismember(&pending, SIGPROF));
}

SCENARIO(nothing_is_pending)
{
    struct sigaction action = { .sa_handler = on_work_unnoticed };
    sigaddset(&action.sa_mask, SIGPROF);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    marker();
}

static stack_t own_stack;

static void use_stack(size_t bytes)
{
    stack_t before;
    own_stack = (stack_t){ .ss_sp = map_stack(bytes), .ss_size = bytes };
    REQUIRE(sigaltstack(&own_stack, &before) == 0 && before.ss_flags == SS_DISABLE);
}

static void on_work_on_own_stack(int number)
{
    REQUIRE((uintptr_t)&number - (uintptr_t)own_stack.ss_sp < own_stack.ss_size);
    work();
}

SCENARIO(marker_on_alternate_stack)
{
    use_stack(65536);
    handle(SIGUSR1, on_marker, SA_ONSTACK);
    raise(SIGUSR1);
    REQUIRE(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
    munmap(own_stack.ss_sp, own_stack.ss_size);
    work();
    use_stack(65536);
}

SCENARIO(alternate_stack_for_one_frame)
{
    handle(SIGUSR1, on_work_on_own_stack, SA_ONSTACK);
    use_stack(FRAME_BYTES + 1024);
    raise(SIGUSR1);
    marker();
    struct sigaction read_back;
    REQUIRE(sigaction(SIGUSR1, NULL, &read_back) == 0 && !sigismember(&read_back.sa_mask, SIGPROF));
}

SCENARIO(alternate_stack_for_no_frame)
{
    need(sigaltstack(&(stack_t){ .ss_sp = map_stack(2048), .ss_size = 2048 }, NULL) == 0);
    marker();
}

SCENARIO(alternate_stack_asked_but_not_given)
{
    handle(SIGUSR1, on_marker, SA_ONSTACK);
    raise(SIGUSR1);
}

static char *guarded;

static void on_fault(int number)
{
    (void)number;
    mprotect(guarded, 1, PROT_READ | PROT_WRITE);
}

SCENARIO(write_barrier)
{
    guarded = map(1);
    use_stack(FRAME_BYTES * 2 + 1024);
    handle(SIGSEGV, on_fault, SA_ONSTACK);
    for (int i = 0; i < 10000; i++) {
        mprotect(guarded, 1, PROT_NONE);
        *(volatile char *)guarded = 1;
    }
    marker();
}

static volatile bool goes_deeper = true;

DISTINCT static void overflow(void)
{
    char room[256];
    USE(room);
    allocate_and_free(too_much);
    if (goes_deeper)
        overflow();
    USE(room);
}

static void *survive_overflow(void *unused)
{
    use_stack(65536);
    if (!sigsetjmp(target, 1))
        overflow();
    marker();
    return unused;
}

SCENARIO(stack_overflow_is_caught)
{
    handle(SIGSEGV, on_jump, SA_ONSTACK);
    in_small_thread(survive_overflow);
}

/* The allocator itself changes nothing for a request that it refuses, so it may be left at any point. */
SCENARIO(jumps_out_of_hooks)
{
    handle(SIGALRM, on_jump, 0);
    if (!sigsetjmp(target, 1))
        repeat(ITIMER_REAL, 200);
    while (count++ < 500000)
        allocate_and_free(too_much);
    repeat(ITIMER_REAL, 0);
    marker();
}

static void on_exit_now(int number)
{
    exit(number);
}

SCENARIO_ENDING(exit_out_of_hook, SIGALRM)
{
    atexit(marker);
    handle(SIGALRM, on_exit_now, 0);
    ualarm(2000, 0);
    for (;;)
        allocate_and_free(too_much);
}

static void on_fork(int number)
{
    (void)number;
    pid_t child = _Fork();
    if (child == 0 && count % 2) { /* Then it is a grandchild that returns. */
        pid_t grandchild = _Fork();
        if (grandchild)
            _exit(reap(grandchild));
    }
    if (child == 0)
        count = -1;
    else if (reap(child) == 0)
        count++;
    else
        _exit(1);
}

SCENARIO(fork_in_handler)
{
    handle(SIGALRM, on_fork, 0);
    for (int seen; (seen = count) >= 0 && seen < 20;) {
        ualarm(200, 0);
        while (count == seen)
            allocate_and_free(100);
    }
    if (count < 0)
        _exit(0);
    marker();
}
