/* subject.h: what the programs that the tests profile have in common, in C and C++. */
#pragma once

#include <features.h>
#ifdef __GLIBC__
#include "tests/old_glibc.h"
#endif

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its name and its own frame. */
#if __has_attribute(noipa)
#define DISTINCT __attribute__((noipa))
#else
#define DISTINCT __attribute__((noinline, disable_tail_calls))
#endif

/* The compiler must compute the value, and may not turn the call before it into a jump. */
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

#define REQUIRE(condition) ((condition) ? (void)0 : requirement_failed(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void requirement_failed(const char *file, int line, const char *text)
{
    dprintf(STDERR_FILENO, "%s:%d: %s is false (errno %d)\n", file, line, text, errno);
    _exit(99);
}

static inline long long clock_us(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

/* Uses that much of the thread's CPU time in the function where it stands. It asks the CPU clock seldom, so
 * that the time is the function's own. accounting/placement.c has subjects that poll it. */
#define SPIN_US(us)                                                                                     \
    for (long long end_ = clock_us(CLOCK_THREAD_CPUTIME_ID) + (us), left_ = (us); left_ > 0;            \
         left_ = end_ - clock_us(CLOCK_THREAD_CPUTIME_ID))                                              \
        for (long long until_ = clock_us(CLOCK_MONOTONIC) + left_; clock_us(CLOCK_MONOTONIC) < until_;) \
            for (int turn_ = 0; turn_ < 50000; turn_++)                                                 \
    USE(turn_)

#define SPIN_MS(ms) SPIN_US((ms)*1000LL)

static inline pthread_t thread_start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}
