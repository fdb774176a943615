/* old_glibc.h: the nearest that an older glibc has to the functions that subjects call. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 26)
#define reallocarray(block, count, size) realloc(block, (count) * (size))
#endif

#if !__GLIBC_PREREQ(2, 30)
static inline struct timespec *as_realtime(clockid_t clock, const struct timespec *deadline)
{
    static __thread struct timespec moved;
    struct timespec now;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &moved);
    long long ns = (moved.tv_sec + deadline->tv_sec - now.tv_sec) * 1000000000LL + moved.tv_nsec +
                   deadline->tv_nsec - now.tv_nsec;
    moved.tv_sec = ns / 1000000000;
    moved.tv_nsec = ns % 1000000000;
    return &moved;
}

#define pthread_mutex_clocklock(mutex, clock, deadline) \
    ((clock) > CLOCK_MONOTONIC ? EINVAL : pthread_mutex_timedlock(mutex, as_realtime(clock, deadline)))
#define pthread_cond_clockwait(condition, mutex, clock, deadline) \
    pthread_cond_timedwait(condition, mutex, as_realtime(clock, deadline))
#endif

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2() mallinfo()
#endif

#if !__GLIBC_PREREQ(2, 34)
#define closefrom(lowest)                  \
    for (int fd = lowest; fd < 1024; fd++) \
    close(fd)
#define _Fork() ((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
#endif
