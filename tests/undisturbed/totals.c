/* Work that samples miss. Each prints the CPU time of its tree, as the kernel has it. */
#include "tests/undisturbed/scenario.h"

static void *live_briefly(void *unused)
{
    SPIN_US(500);
    return unused;
}

static void report_cpu_time(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%lld\n",
           (clock_us(CLOCK_PROCESS_CPUTIME_ID) + children.ru_utime.tv_usec + children.ru_stime.tv_usec) /
                   1000 +
               (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000);
}

HELPER(short_threads)
{
    for (int i = 0; i < 1000; i++)
        thread_join(thread_start(live_briefly, NULL));
    report_cpu_time();
}

HELPER(brief)
{
    SPIN_US(500);
}

static void become_brief(void)
{
    become("brief");
}

HELPER(short_processes)
{
    for (int i = 0; i < 150; i++) {
        in_child(brief);
        in_child(become_brief);
    }
    report_cpu_time();
}

HELPER(killed_children)
{
    for (int i = 0; i < 15; i++) {
        pid_t child = fork();
        if (child == 0) {
            in_child(work);
            work();
            raise(SIGKILL);
        }
        REQUIRE(reap(child) == 128 + SIGKILL);
    }
    report_cpu_time();
}

HELPER(long_work)
{
    SPIN_MS(200);
}

static void become_unseen(void)
{
    execle(own_path, own_path, "long_work", NULL, (char *[]){ NULL });
}

HELPER(unseen_child)
{
    marker();
    in_child(become_unseen);
    report_cpu_time();
}
