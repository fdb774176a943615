/* things.c SCENE: waits for one thing of each kind. */
#include "tests/stalls/span.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { SLOW_MS = 200 };

static void *answer_late(void *fd)
{
    sleep_ms(SLOW_MS);
    REQUIRE(write((int)(intptr_t)fd, "swordfish", 1) == 1);
    return NULL;
}

static void by_read(int fd)
{
    REQUIRE(read(fd, &(char){ 0 }, 1) == 1);
}

static void by_poll(int fd)
{
    REQUIRE(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1) == 1);
}

static void by_select(int fd)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    REQUIRE(select(fd + 1, &set, NULL, NULL, NULL) == 1);
}

static void await(const char *kind, int in, int out, void (*way)(int))
{
    char label[64];
    snprintf(label, sizeof label, strchr(kind, ' ') ? "%s" : "%s (fd %d)", kind, in);
    pthread_t thread = thread_start(answer_late, (void *)(intptr_t)out);
    SPAN(label, way(in));
    pthread_join(thread, NULL);
}

static void await_connection(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, &address, size) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, &address, &size) == 0);
    REQUIRE(connect(client, &address, size) == 0);
    await("socket", client, accept(listener, NULL, NULL), by_poll);
}

static void await_child_and_its_lock(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    pid_t child = fork();
    int fd = open("guard", O_RDWR | O_CREAT, 0600);
    if (!child) {
        REQUIRE(flock(fd, LOCK_EX) == 0 && write(ends[1], "", 1) == 1);
        sleep_ms(SLOW_MS);
        close(fd);
        sleep_ms(SLOW_MS);
        _exit(0);
    }
    by_read(ends[0]);
    SPAN("lock on file ./guard", REQUIRE(flock(fd, LOCK_EX) == 0));
    SPAN("a child", REQUIRE(waitpid(child, NULL, 0) == child));
}

static void await_each(void)
{
    void (*const ways[])(int) = { by_read, by_poll, by_select };
    int ends[2];
    for (int i = 0; i < 3; i++) {
        REQUIRE(pipe(ends) == 0);
        await("pipe", ends[0], ends[1], ways[i]);
    }
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    await("socket", ends[0], ends[1], by_read);
    await_connection();
    REQUIRE(mkfifo("odd <name>", 0600) == 0);
    int fifo = open("odd <name>", O_RDWR);
    await("file ./odd <name>", fifo, fifo, by_read);
    await_child_and_its_lock();
    SPAN("a sleep", sleep_ms(SLOW_MS));
}

/* Prints how much of the calls' time was not spent on a CPU. */
static void sync_a_file(void)
{
    static char bytes[1 << 18];
    int fd = open("synced", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    long long all_us = 0, cpu_us = 0;
    for (long long end = clock_us(CLOCK_MONOTONIC) + 2000000; clock_us(CLOCK_MONOTONIC) < end;) {
        long long start = clock_us(CLOCK_MONOTONIC), cpu = clock_us(CLOCK_THREAD_CPUTIME_ID);
        REQUIRE(pwrite(fd, bytes, sizeof bytes, 0) == sizeof bytes && fsync(fd) == 0);
        cpu_us += clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu;
        all_us += clock_us(CLOCK_MONOTONIC) - start;
    }
    printf("file ./synced %lld %lld\n", cpu_us, all_us);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    return play_scene((const struct scene[]){ { "each", await_each }, { "fsync", sync_a_file }, { 0 } },
                      argv[1]);
}
