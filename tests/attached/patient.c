/* patient: goes in and out of calls that a stop would disturb, until its input ends. It exits with 99 if one
 * fails or returns early, or if a signal is lost. */
#include "tests/subject.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { BYTES = 1 << 20, SHORT_US = 200 };

static atomic_bool is_over;
static _Thread_local volatile sig_atomic_t handled;
static unsigned char pattern[BYTES];

static void work(void)
{
    for (int turn = 0; turn < 20000; turn++)
        USE(turn);
}

#define LASTS(us, condition)                                 \
    do {                                                     \
        work();                                              \
        long long start_ = clock_us(CLOCK_MONOTONIC);        \
        REQUIRE(condition);                                  \
        REQUIRE(clock_us(CLOCK_MONOTONIC) - start_ >= (us)); \
    } while (0)

static void on_signal(int number)
{
    (void)number;
    handled++;
}

static void *sleeper(void *unused)
{
    int epoll = epoll_create1(0), ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1000 },
                       sizeof(struct timeval)) == 0);
    const struct timespec moment = { 0, SHORT_US * 1000 };
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    for (unsigned turn = 0; !is_over; turn++) {
        LASTS(1000, epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 1) == 0);
        LASTS(1000, poll(NULL, 0, 1) == 0);
        LASTS(SHORT_US, nanosleep(&moment, NULL) == 0);
        LASTS(SHORT_US, sigtimedwait(&set, NULL, &moment) < 0 && errno == EAGAIN);
        if (turn % 8 == 0)
            LASTS(0, recv(ends[0], &(char){ 0 }, 1, 0) < 0 && errno == EAGAIN);
        for (int i = 0; i < 50; i++) {
            int before = handled;
            REQUIRE(raise(SIGUSR1) == 0 && handled == before + 1);
        }
    }
    return unused;
}

static void *reader(void *fd)
{
    static unsigned char block[BYTES];
    struct msghdr message = { .msg_iov = &(struct iovec){ block, BYTES }, .msg_iovlen = 1 };
    for (bool is_plain = true;; is_plain = !is_plain) {
        ssize_t size = is_plain ? recv(*(int *)fd, block, BYTES, MSG_WAITALL)
                                : recvmsg(*(int *)fd, &message, MSG_WAITALL);
        if (!size)
            return NULL;
        REQUIRE(size == BYTES && memcmp(block, pattern, BYTES) == 0);
    }
}

static void *writer(void *unused)
{
    static unsigned char zeros[BYTES];
    int ends[2], zero = open("/dev/zero", O_RDONLY);
    int datagrams[2], file = fileno(tmpfile());
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
            socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams) == 0);
    REQUIRE(write(file, pattern, BYTES) == BYTES);
    pthread_t other = thread_start(reader, &ends[1]);
    struct iovec parts[] = { { pattern, 1000 },
                             { pattern + 1000, BYTES / 2 },
                             { pattern + 1000 + BYTES / 2, BYTES / 2 - 1000 } };
    while (!is_over) {
        REQUIRE(write(ends[0], pattern, BYTES) == BYTES);
        REQUIRE(send(ends[0], pattern, BYTES, 0) == BYTES);
        REQUIRE(writev(ends[0], parts, 3) == BYTES);
        REQUIRE(sendmsg(ends[0], &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 3 }, 0) == BYTES);
        REQUIRE(read(zero, zeros, BYTES) == BYTES);
        REQUIRE(sendfile(ends[0], file, &(off_t){ 0 }, BYTES) == BYTES);
        for (int i = 0; i < 200; i++)
            REQUIRE(send(datagrams[0], pattern, 10, 0) == 10 &&
                    recv(datagrams[1], zeros, BYTES, MSG_WAITALL) == 10);
        usleep(1000);
    }
    close(ends[0]);
    pthread_join(other, NULL);
    return unused;
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < BYTES; i++)
        pattern[i] = i % 251;
    pthread_t threads[] = { thread_start(sleeper, NULL),
                            thread_start(argc > 1 && strcmp(argv[1], "transfers") == 0 ? writer : sleeper,
                                         NULL) };
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    while (read(STDIN_FILENO, &(char){ 0 }, 1) > 0)
        continue;
    is_over = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    return 0;
}
