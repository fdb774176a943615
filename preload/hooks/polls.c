/* polls.c: the calls at which the kernel may end a time slice between two ticks. On a busy machine, a thread
 * that makes them often starts just after one tick and stops before the next, and its timer never fires. */
#include "preload/clocks/sampler.h"
#include "preload/next.h"

#include <errno.h>

/* Does not start the library: allocators make these calls while they start. */
static __attribute__((noinline)) void before_poll(void)
{
    next_resolve();
    if (!process.shared || !local.thread || !local.clock_signal || local.inside ||
        !(process_modes() & MODES_SAMPLED))
        return;
    int saved_errno = errno;
    sampler_catch_up(local.thread);
    errno = saved_errno;
}

static __attribute__((noinline)) int read_cpu_clock(clockid_t clock, struct timespec *time)
{
    before_poll();
    return next.clock_gettime(clock, time);
}

EXPORT int hook_clock_gettime(clockid_t clock, struct timespec *time) __asm__("clock_gettime");
int hook_clock_gettime(clockid_t clock, struct timespec *time)
{
    bool is_cpu = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    return likely(!is_cpu && next.clock_gettime) ? next.clock_gettime(clock, time)
                                                 : read_cpu_clock(clock, time);
}

EXPORT clock_t clock(void)
{
    before_poll();
    return next.clock();
}

EXPORT int getrusage(__rusage_who_t who, struct rusage *usage)
{
    before_poll();
    return next.getrusage(who, usage);
}

EXPORT clock_t times(struct tms *usage)
{
    before_poll();
    return next.times(usage);
}

EXPORT int sched_yield(void)
{
    before_poll();
    return next.sched_yield();
}
