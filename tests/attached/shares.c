/* shares MS [WORD...]: spends MS of CPU time, 60% in heavy(), 30% in middle() and 10% in light(), and prints
 * how much it has used. wait     only after a line of input; with `orphan`, in a thread that outlives the
 * first; deep     under 96 KiB of frames; family   a new thread, a fork and a new program each do the same;
 *   exec     it then runs the rest as a command. */
#include "tests/subject.h"

#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { ROUND_MS = 10, FRAME_BYTES = 1024, DEPTH = 96 };

static int rounds, depth;

DISTINCT static void heavy(void)
{
    SPIN_US(ROUND_MS * 600);
}

DISTINCT static void middle(void)
{
    SPIN_US(ROUND_MS * 300);
}

DISTINCT static void light(void)
{
    SPIN_US(ROUND_MS * 100);
}

DISTINCT static void descend(int left)
{
    char room[FRAME_BYTES];
    USE(room);
    if (left)
        descend(left - 1);
    for (long long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 1000LL * rounds * ROUND_MS;
         !left && clock_us(CLOCK_THREAD_CPUTIME_ID) < end;) {
        heavy();
        middle();
        light();
    }
    USE(room);
}

DISTINCT static void *in_thread(void *unused)
{
    descend(depth);
    USE(0);
    return unused;
}

DISTINCT static void in_fork(void)
{
    descend(depth);
    _exit(0);
}

DISTINCT static void wait_for_line(void)
{
    char line[8];
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    USE(read(STDIN_FILENO, line, sizeof line));
}

static void *carry_on(void *unused)
{
    wait_for_line();
    descend(depth);
    return unused;
}

static bool has(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

static long long used_us(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000LL + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    rounds = atoi(argv[1]) / ROUND_MS;
    depth = has(argv, "deep") ? DEPTH : 0;
    long long before_us = 0;
    if (has(argv, "wait")) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        SPIN_MS(100);
        if (has(argv, "orphan") && thread_start(carry_on, NULL))
            pthread_exit(NULL);
        wait_for_line();
        before_us = used_us(RUSAGE_SELF) + used_us(RUSAGE_CHILDREN);
    }
    descend(depth);
    if (has(argv, "family")) {
        pthread_join(thread_start(in_thread, NULL), NULL);
        if (!fork())
            in_fork();
        wait(NULL);
        if (!fork())
            _exit(execl(argv[0], argv[0], argv[1], "quiet", NULL));
        wait(NULL);
    }
    if (argc > 3 && strcmp(argv[2], "exec") == 0)
        execv(argv[3], argv + 3);
    if (!has(argv, "quiet"))
        printf("%lld\n", (used_us(RUSAGE_SELF) + used_us(RUSAGE_CHILDREN) - before_us) / 1000);
    return 0;
}
