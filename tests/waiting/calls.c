/* calls.c: a thread for each way to block, and for each kind of frame above the call. None is ever woken:
 * when all have waited, the program kills itself. */
#include "tests/waiting/timed.h"

#include <alloca.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int ends[2];
static pthread_t first;

DISTINCT static void in_fread(void)
{
    char byte;
    USE(fread(&byte, 1, 1, fdopen(ends[0], "r")));
}

DISTINCT static void in_getline(void)
{
    char *line = NULL;
    USE(getline(&line, &(size_t){ 0 }, fdopen(ends[0], "r")));
}

DISTINCT static void in_sleep(void)
{
    USE(sleep(1000));
}

DISTINCT static void in_join(void)
{
    USE(pthread_join(first, NULL));
}

DISTINCT static void in_condition(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    USE(pthread_cond_wait(&condition, &mutex));
}

DISTINCT static void in_semaphore(void)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    USE(sem_wait(&semaphore));
}

DISTINCT static void in_futex(void)
{
    USE(syscall(SYS_futex, &(int){ 0 }, FUTEX_WAIT, 0, NULL));
}

DISTINCT static void in_epoll(void)
{
    USE(epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1));
}

DISTINCT static void in_poll(void)
{
    USE(poll(NULL, 0, -1));
}

/* Leaves a chain of dead frames, each with a true return address, where the next call has its locals. */
DISTINCT static void litter(int depth)
{
    static void (*volatile again)(int) = litter;
    if (depth)
        (depth % 2 ? again : litter)(depth - 1);
    USE(depth);
}

DISTINCT static void in_large_frame(void)
{
    char buffer[20000];
    USE(read(ends[0], buffer, sizeof buffer));
}

DISTINCT static void in_alloca(void)
{
    static volatile size_t size = 3000;
    USE(read(ends[0], alloca(size), 1));
}

DISTINCT static void in_aligned_frame(void)
{
    _Alignas(256) char buffer[1000];
    USE(read(ends[0], buffer, sizeof buffer));
}

DISTINCT static void handle(int number)
{
    USE(number + pause());
}

DISTINCT static void in_handler(void)
{
    signal(SIGUSR1, handle);
    USE(raise(SIGUSR1));
}

DISTINCT static void in_recursion(int depth)
{
    if (depth)
        in_recursion(depth - 1);
    USE(pause());
}

/* clang-format off */
#define WAYS(X) \
    X(in_fread) X(in_getline) X(in_sleep) X(in_join) X(in_condition) X(in_semaphore) X(in_futex) X(in_epoll) \
    X(in_poll) X(in_large_frame) X(in_alloca) X(in_aligned_frame) X(in_handler) X(in_recursion, 300)
/* clang-format on */

#define DEFINE(way, ...)                              \
    DISTINCT static void *start_##way(void *argument) \
    {                                                 \
        litter(400);                                  \
        way(__VA_ARGS__);                             \
        REQUIRE(!"woken");                            \
        return argument;                              \
    }
WAYS(DEFINE)

int main(void)
{
    REQUIRE(pipe(ends) == 0);
    first = pthread_self();
#define START(way, ...) thread_start(start_##way, NULL);
    WAYS(START)
    sleep_ms(400);
    return raise(SIGKILL);
}
