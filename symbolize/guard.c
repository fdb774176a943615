#include "symbolize/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include "common/base/array.h"

static const int faults[] = { SIGBUS, SIGSEGV, SIGFPE };
static struct sigaction earlier[NSIG];
static _Thread_local sigjmp_buf *landing;
static _Thread_local bool unblocked;

static void on_fault(int signo, siginfo_t *info, void *context)
{
    (void)context;
    bool sent = info->si_code <= 0;
    if (landing && !sent)
        siglongjmp(*landing, 1);
    if (sent && earlier[signo].sa_handler == SIG_IGN)
        return;
    sigaction(signo, &earlier[signo], NULL); /* The instruction runs again, and faults again. */
    if (sent)
        raise(signo);
}

static void install_handlers(void)
{
    /* SA_NODEFER leaves the mask alone, so a guard need not spend a system call on saving it. */
    struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, &earlier[faults[i]]);
}

/* A fault in a thread that blocks its signal ends the process. */
static void prepare_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaddset(&set, faults[i]);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    unblocked = true;
}

bool guard_run(void (*work)(void *), void *argument)
{
    if (!unblocked)
        prepare_thread();
    sigjmp_buf here, *outer = landing;
    if (sigsetjmp(here, 0)) {
        landing = outer;
        return false;
    }
    landing = &here;
    work(argument);
    landing = outer;
    return true;
}

void guard_give_up(void)
{
    siglongjmp(*landing, 1);
}
