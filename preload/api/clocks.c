#include "preload/api/clocks.h"

#include "preload/clocks/remote_start.h"
#include "preload/clocks/sampler.h"
#include "preload/clocks/signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int timers[ARENA_MAX_SLOTS];
static size_t timer_count;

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
static uint64_t settled_mask(pid_t tid, int64_t limit_ns)
{
    enum { GLIBC_SIGNAL = 33, PAUSE_NS = 200000 };
    uint64_t mask;
    while ((mask = read_mask(tid)) & signal_bit(GLIBC_SIGNAL) && clock_ns(CLOCK_MONOTONIC) < limit_ns)
        syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = PAUSE_NS }, NULL);
    return mask;
}

static void start_others(void)
{
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + 50 * MILLISECOND;
    int folder = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[1024];
    for (ssize_t size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen) {
            pid_t tid = atoi(at + offsetof(struct dirent64, d_name));
            if (tid && tid != local.thread->tid && timer_count < ARENA_MAX_SLOTS)
                timers[timer_count++] = remote_start_send(tid, settled_mask(tid, limit_ns));
        }
    close(folder);
}

void clocks_start(bool everywhere)
{
    timer_count = 0;
    if (everywhere)
        start_others();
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
