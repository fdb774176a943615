#include "preload/api/clocks.h"

#include "preload/clocks/remote_start.h"
#include "preload/clocks/sampler.h"
#include "preload/clocks/signals.h"
#include "preload/threads/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int timers[ARENA_MAX_SLOTS];
static size_t timer_count;
static int64_t limit_ns; /* For all waits of one start. */

static uint64_t read_mask(pid_t tid)
{
    static const char label[] = "\nSigBlk:";
    static char text[8192]; /* One thread at a time starts a scope. */
    snprintf(text, sizeof text, "/proc/self/task/%d/status", tid);
    if (!text_read(text, text, sizeof text))
        return UINT32_MAX >> 1 | signal_bit(SPARE_SIGNAL);
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 16) : UINT64_MAX;
}

/* Only glibc blocks its own signal, and only for a moment, such as until a new thread first runs. */
static uint64_t settled_mask(pid_t tid)
{
    enum { PAUSE_NS = 200000 };
    uint64_t mask;
    while ((mask = read_mask(tid)) & signal_bit(SETXID_SIGNAL) && clock_ns(CLOCK_MONOTONIC) < limit_ns)
        syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = PAUSE_NS }, NULL);
    return mask;
}

static void start_other(pid_t tid)
{
    if (timer_count < ARENA_MAX_SLOTS)
        timers[timer_count++] = remote_start_send(tid, settled_mask(tid));
}

void clocks_start(bool everywhere)
{
    timer_count = 0;
    limit_ns = clock_ns(CLOCK_MONOTONIC) + 50 * MILLISECOND;
    if (everywhere)
        thread_visit_others(start_other);
    signals_adopt_thread(local.thread);
    if (local.clock_signal)
        sampler_start(local.thread, false);
}

void clocks_stop(void)
{
    if (local.thread)
        sampler_stop(local.thread);
    while (timer_count)
        syscall(SYS_timer_delete, timers[--timer_count]);
}
