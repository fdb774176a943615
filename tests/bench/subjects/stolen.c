/* stolen none|empty: spins 32 frames deep for a second, and prints the microseconds that interruptions took,
 * and the median one. `empty` starts ringprof's two clocks at 1,000 Hz with a handler that does nothing. */
#include "tests/subject.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    DEPTH = 32,
    SECOND_NS = 1000000000,
    PERIOD_NS = 1000000,
    PERF_PERIOD_NS = 987100,
    SHORTEST_NS = 1000,
    LONGEST_NS = 100000, /* Longer gaps are other threads' turns. */
    BIN_NS = 10,
};

static long bins[LONGEST_NS / BIN_NS];

static long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

DISTINCT static void spin(int depth, long long duration_ns)
{
    if (depth)
        spin(depth - 1, duration_ns);
    for (long long last = now_ns(), end = last + duration_ns, now; !depth && last < end; last = now)
        if ((now = now_ns()) - last >= SHORTEST_NS && now - last < LONGEST_NS)
            bins[(now - last) / BIN_NS]++;
}

static void ignore(int number)
{
    (void)number;
}

static void start_clocks(void)
{
    timer_t timer;
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
                              .sigev_signo = SIGPROF,
                              ._sigev_un._tid = gettid() };
    signal(SIGPROF, ignore);
    REQUIRE(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){ { 0, PERIOD_NS }, { 0, 1 } }, NULL) == 0);
    struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
                                          .size = sizeof attributes,
                                          .config = PERF_COUNT_SW_TASK_CLOCK,
                                          .sample_period = PERF_PERIOD_NS,
                                          .exclude_kernel = 1,
                                          .exclude_hv = 1 };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0L);
    REQUIRE(fd >= 0 && fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, gettid() }) == 0);
    REQUIRE(fcntl(fd, F_SETSIG, SIGPROF) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "empty") == 0)
        start_clocks();
    spin(DEPTH, SECOND_NS / 10);
    memset(bins, 0, sizeof bins);
    spin(DEPTH, SECOND_NS);
    long count = 0, sum_ns = 0, median = 0;
    for (long bin = 0; bin < LONGEST_NS / BIN_NS; bin++) {
        count += bins[bin];
        sum_ns += bins[bin] * bin * BIN_NS;
    }
    for (long seen = 0; (seen += bins[median]) < count / 2;)
        median++;
    printf("%f %f\n", (double)sum_ns / 1000, (double)(median * BIN_NS) / 1000);
    return 0;
}
