#include "report/text/progress.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { FIRST_TICK_S = 1, TICK_US = 250000 };

static const char *volatile phase;
static volatile sig_atomic_t percent, ticks;
static bool running;
static struct sigaction action_before;

static void draw(const char *text)
{
    (void)!write(STDERR_FILENO, text, strlen(text));
}

static void on_tick(int signal)
{
    (void)signal;
    int saved_errno = errno, done = percent;
    char share[] = { ' ', done < 10 ? ' ' : '0' + done / 10, '0' + done % 10, '%', 0 };
    draw("\rringprof: ");
    draw(phase);
    draw(done >= 0 ? share : (const char *[]){ ".", "..", "..." }[ticks % 3]);
    draw("\033[K");
    ticks = ticks + 1;
    errno = saved_errno;
}

void progress_phase(const char *what)
{
    phase = what;
    percent = -1;
    if (running || !isatty(STDERR_FILENO))
        return;
    running = true;
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_RESTART }, &action_before);
    setitimer(ITIMER_REAL,
              &(struct itimerval){ .it_value.tv_sec = FIRST_TICK_S, .it_interval.tv_usec = TICK_US }, NULL);
}

void progress_advance(uint64_t done, uint64_t total)
{
    percent = done < total ? (int)(done * 100 / total) : -1;
}

void progress_end(void)
{
    if (!running)
        return;
    running = false;
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    sigaction(SIGALRM, &action_before, NULL);
    if (ticks)
        draw("\r\033[K");
    ticks = 0;
}
