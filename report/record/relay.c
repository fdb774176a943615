#include "report/record/relay.h"

#include "collector/shared/filter.h"
#include "symbolize/base/array.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_signals[] = { SIGHUP,  SIGINT, SIGQUIT,   SIGABRT, SIGUSR1,  SIGUSR2, SIGALRM,
                                      SIGTERM, SIGURG, SIGVTALRM, SIGPROF, SIGWINCH, SIGIO,   SIGPWR };

static pid_t receiver, bystander;
static int bystander_fd = -1;

/* A signal for the whole process group, such as the terminal's, reaches the program by itself. Nothing in it
 * says so, but this process gets it too, and says when asked. */
static __attribute__((noreturn)) void stand_by(int fd)
{
    prctl(PR_SET_NAME, "signal-witness");
    dup2(fd, 0);
    closefrom(1);
    for (int number; read(0, &number, sizeof number) == sizeof number;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        number = sigtimedwait(&wanted, NULL, &(struct timespec){ 0 });
        if (write(0, &number, sizeof number) < 0)
            break;
    }
    _exit(0);
}

static bool was_for_group(int number)
{
    int answer = 0;
    return bystander_fd >= 0 && send(bystander_fd, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           recv(bystander_fd, &answer, sizeof answer, 0) > 0 && answer == number;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    bool has_arrived = was_for_group(number) && getpgid(receiver) == getpgrp();
    bool is_due = !has_arrived && (info->si_code > 0 || info->si_pid != receiver);
    if (is_due && info->si_code == SI_QUEUE)
        sigqueue(receiver, number, info->si_value);
    else if (is_due)
        kill(receiver, number);
    errno = saved_errno;
}

static void set_actions(struct sigaction action)
{
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        sigaction(passed_signals[i], &action, NULL);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
}

void relay_start(pid_t program)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int ends[2];
    if (!(filter_lost_uses & USE_SOCKET) &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        if ((bystander = fork()) == 0)
            stand_by(ends[1]);
        close(ends[1]);
        bystander_fd = ends[0];
        setsockopt(bystander_fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 1 },
                   sizeof(struct timeval));
    }
    receiver = program;
    set_actions((struct sigaction){ .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART });
    sigprocmask(SIG_UNBLOCK, &all, NULL);
}

void relay_stop(void)
{
    set_actions((struct sigaction){ .sa_handler = SIG_IGN });
    if (bystander > 0 && waitpid(bystander, NULL, WNOHANG) == 0) {
        kill(bystander, SIGKILL);
        waitpid(bystander, NULL, 0);
    }
    close(bystander_fd);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}
