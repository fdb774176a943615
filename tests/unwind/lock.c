/* lock.c: forks, jumps, suspends and cancels while other walks are under the lock. */
#include "tests/unwind/trail.h"

#include <semaphore.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>

static atomic_bool finished;
static volatile size_t too_many = SIZE_MAX;

/* No rule can describe so large a frame, so each walk from here takes the lock. */
DISTINCT static bool walk_through_lock(void)
{
    char room[3 << 20];
    USE(room);
    void *block = calloc(too_many, too_many); /* Fails before it takes any lock. */
    USE(block);
    REQUIRE(!block);
    return !compare_last_stack(false)->truncated;
}

static void *crowd_lock(void *unused)
{
    while (!finished)
        walk_through_lock();
    return unused;
}

static pthread_t start_large_thread(void *(*function)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    REQUIRE(pthread_create(&thread, &attributes, function, NULL) == 0);
    return thread;
}

static void *fork_often(void *unused)
{
    for (int round = 0; round < 100; round++) {
        pid_t child = fork();
        if (child == 0)
            _exit(!walk_through_lock());
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    return unused;
}

static void fork_from_threads(void)
{
    pthread_t crowd = start_large_thread(crowd_lock), forker = start_large_thread(fork_often);
    fork_often(NULL);
    pthread_join(forker, NULL);
    finished = true;
    pthread_join(crowd, NULL);
}

DISTINCT static pid_t fork_unless_first(void)
{
    static int calls;
    pid_t child = calls++ ? _Fork() : -1;
    if (child == 0) {
        compare_after_raw_fork();
        walk_through_lock();
    }
    return child;
}

DISTINCT static void conclude(pid_t child, bool whole)
{
    int status;
    if (child == 0)
        _exit(!whole);
    REQUIRE(child < 0 || (waitpid(child, &status, 0) == child && status == 0));
}

/* Such a child may have to do without libunwind, but keeps the rules that it has. */
static void fork_without_handlers(void)
{
    pthread_t crowd = start_large_thread(crowd_lock);
    for (int round = 0; round < 200; round++) {
        pid_t child = fork_unless_first();
        conclude(child, !walk_here(NULL)->truncated);
    }
    finished = true;
    pthread_join(crowd, NULL);
}

static sigjmp_buf landing;

static void jump_out(int number)
{
    siglongjmp(landing, number);
}

DISTINCT static void wander(const struct trail *trail, int depth)
{
    if (depth)
        wander(TRAIL(trail), depth - 1);
    void *block = calloc(too_many, too_many);
    USE(block);
    REQUIRE(!block);
    const struct unwind_stack *stack = compare_last_stack(false);
    REQUIRE(!stack->truncated && stack_follows(stack, 1, TRAIL(trail)));
}

static void jump_out_of_walks(void)
{
    static volatile int jumps;
    REQUIRE(walk_through_lock());
    signal(SIGALRM, jump_out);
    if (sigsetjmp(landing, true))
        compare_after_jump();
    if (++jumps < 2000)
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20 + jumps % 37 }, NULL);
    do {
        wander(NULL, jumps % 29);
        REQUIRE(jumps % 2 || walk_through_lock());
    } while (jumps < 2000);
}

static sem_t suspended;
static int resume_pipe[2];

static void suspend(int number)
{
    sem_post(&suspended);
    REQUIRE(read(resume_pipe[0], &number, 1) == 1);
}

/* As a garbage collector stops the world. */
static void suspended_thread(void)
{
    sem_init(&suspended, 0, 0);
    REQUIRE(pipe(resume_pipe) == 0);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = suspend }, NULL);
    pthread_t crowd = start_large_thread(crowd_lock);
    for (int round = 0; round < 100; round++) {
        usleep(100);
        pthread_kill(crowd, SIGUSR1);
        REQUIRE(sem_wait(&suspended) == 0);
        REQUIRE(walk_through_lock());
        REQUIRE(write(resume_pipe[1], "", 1) == 1);
    }
    finished = true;
    pthread_join(crowd, NULL);
}

static void *walk_with_cancellation_pending(void *unused)
{
    pthread_cancel(pthread_self());
    finished = walk_through_lock() && !sample_here(NULL)->truncated;
    pthread_testcancel();
    return unused;
}

static void *crowd_lock_until_cancelled(void *unused)
{
    walk_through_lock();
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* As glibc does around a blocking call. */
    return crowd_lock(unused);
}

static void cancelled_threads(void)
{
    void *result;
    pthread_join(start_large_thread(walk_with_cancellation_pending), &result);
    REQUIRE(finished && result == PTHREAD_CANCELED);
    finished = false;
    for (int round = 0; round < 50; round++) {
        pthread_t thread = start_large_thread(crowd_lock_until_cancelled);
        usleep(500);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
        REQUIRE(walk_through_lock());
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        { "fork_from_threads", fork_from_threads }, { "fork_without_handlers", fork_without_handlers },
        { "jump_out_of_walks", jump_out_of_walks }, { "suspended_thread", suspended_thread },
        { "cancelled_threads", cancelled_threads }, { 0 }
    };
    return run_case(cases, argc, argv);
}
