#include "report/record/listener.h"

#include "common/base/array.h"
#include "common/base/system.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define NAME "signal-witness"
#define MEMORY_NS (500 * MILLISECOND)

static ARRAY(struct received_signal) seen;

static void take_signals(int fd)
{
    for (struct signalfd_siginfo info; read(fd, &info, sizeof info) == sizeof info;) {
        void *value = info.ssi_code == SI_QUEUE ? (void *)(uintptr_t)info.ssi_ptr : NULL;
        array_push(&seen, (struct received_signal){
                              (int)info.ssi_signo, { .sival_ptr = value }, clock_ns(CLOCK_MONOTONIC) });
    }
}

/* Questions come in order of time. */
static bool forget(struct received_signal asked)
{
    bool found = false;
    size_t kept = 0;
    array_each(each, &seen)
        if (each->time_ns < asked.time_ns - MEMORY_NS)
            continue;
        else if (!found && each->number == asked.number && each->value.sival_int == asked.value.sival_int)
            found = true;
        else
            seen.items[kept++] = *each;
    seen.count = kept;
    return found;
}

static __attribute__((noreturn)) void stand_by(int socket, const sigset_t *signals)
{
    /* pidof and pkill read the command line, and are to find only the one that relays. */
    char line[4096];
    size_t length = text_read("/proc/self/cmdline", line, sizeof line);
    snprintf(memset(program_invocation_name, 0, length), length, NAME);
    prctl(PR_SET_NAME, NAME);
    dup2(socket, 0);
    close_from(1);
    int fd = signalfd(-1, signals, SFD_NONBLOCK);
    for (;;) {
        struct pollfd sources[] = { { .fd = 0, .events = POLLIN }, { .fd = fd, .events = POLLIN } };
        poll(sources, COUNT_OF(sources), -1);
        take_signals(fd);
        struct received_signal asked;
        if (sources[0].revents &&
            (read(0, &asked, sizeof asked) != sizeof asked || write(0, &(bool){ forget(asked) }, 1) != 1))
            _exit(0);
    }
}

struct listener listener_start(const sigset_t *signals, bool leaves_group)
{
    int ends[2];
    if (filter_lost_uses & USE_SOCKET || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct listener){ .fd = -1 };
    pid_t pid = fork();
    if (pid == 0) {
        if (leaves_group)
            setsid();
        stand_by(ends[1], signals);
    }
    close(ends[1]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 1 }, sizeof(struct timeval));
    return (struct listener){ pid, ends[0] };
}

void listener_stop(struct listener listener)
{
    if (listener.pid > 0 && waitpid(listener.pid, NULL, WNOHANG) == 0) {
        kill(listener.pid, SIGKILL);
        waitpid(listener.pid, NULL, 0);
    }
    close(listener.fd);
}

bool listener_got(struct listener listener, struct received_signal received)
{
    char answer;
    if (listener.fd < 0)
        return false;
    while (recv(listener.fd, &answer, 1, MSG_DONTWAIT) > 0) /* It came too late for its question. */
        continue;
    return send(listener.fd, &received, sizeof received, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
           recv(listener.fd, &answer, 1, 0) > 0 && answer;
}
