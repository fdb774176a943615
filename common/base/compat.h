/* compat.h: what glibc 2.17 and the headers of Linux 3.10 lack. The build puts this before every C file.
 * A call that the running kernel lacks fails with ENOSYS, and a flag with EINVAL. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define BY_PROCESSOR(x86_64, aarch64) x86_64
#else
#define BY_PROCESSOR(x86_64, aarch64) aarch64
#endif

/* gcc has it for x86-64 from version 11 on. */
#if defined __x86_64__ && !defined __clang__ && __GNUC__ < 11
#define __builtin_thread_pointer() (*(void *const __seg_fs *)0) /* NOLINT */
#endif

/* The kernel's numbers. */

#ifndef SYS_seccomp
#define SYS_seccomp BY_PROCESSOR(317, 277)
#endif
#ifndef SYS_getrandom
#define SYS_getrandom BY_PROCESSOR(318, 278)
#endif
#ifndef SYS_memfd_create
#define SYS_memfd_create BY_PROCESSOR(319, 279)
#endif
#ifndef SYS_execveat
#define SYS_execveat BY_PROCESSOR(322, 281)
#endif
#ifndef SYS_copy_file_range
#define SYS_copy_file_range BY_PROCESSOR(326, 285)
#endif
#ifndef SYS_preadv2
#define SYS_preadv2 BY_PROCESSOR(327, 286)
#define SYS_pwritev2 BY_PROCESSOR(328, 287)
#endif
#ifndef SYS_io_pgetevents
#define SYS_io_pgetevents BY_PROCESSOR(333, 292)
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef MFD_CLOEXEC
#define MFD_CLOEXEC 1U
#define MFD_ALLOW_SEALING 2U
#endif
#ifndef F_ADD_SEALS
#define F_ADD_SEALS 1033
#define F_SEAL_SEAL 1
#define F_SEAL_SHRINK 2
#define F_SEAL_GROW 4
#endif
#ifndef MADV_FREE
#define MADV_FREE 8
#endif
#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#include <elf.h>
#include <linux/seccomp.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif
#ifndef SECCOMP_RET_LOG
#define SECCOMP_RET_LOG 0x7ffc0000U
#define SECCOMP_RET_ACTION_FULL 0xffff0000U
#define SECCOMP_RET_KILL_PROCESS 0x80000000U
#endif

/* The flags of a perf_event_attr are bit-fields, in the word after `read_format`. */
#define perf_set_remove_on_exec(attributes) ((&(attributes)->read_format)[1] |= 1ULL << 36)
#define perf_set_clock(attributes, clock) \
    ((&(attributes)->read_format)[1] |= 1ULL << 25, (&(attributes)->sample_stack_user)[1] = (clock))

/* Functions that we call. */

#if __GLIBC_PREREQ(2, 25)
#include <sys/random.h>
#else
#define getrandom(bytes, size, flags) syscall(SYS_getrandom, bytes, (size_t)(size), flags)
#define __cur_writer __writer /* Of a rwlock, at the same place. */
#endif
#if !__GLIBC_PREREQ(2, 27)
#define memfd_create(name, flags) ((int)syscall(SYS_memfd_create, name, flags))
#endif
#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(SYS_gettid))
#define tgkill(pid, tid, number) ((int)syscall(SYS_tgkill, pid, tid, number))
#endif
#if !__GLIBC_PREREQ(2, 32)
extern const char *const sys_sigabbrev[];
#define sigabbrev_np(number) sys_sigabbrev[number]
#endif

/* What we use if the glibc that we run on has it, whichever we were built with. */

extern char __libc_single_threaded __attribute__((weak)); /* Always weak, because musl lacks it. */

#if __GLIBC_PREREQ(2, 32)
static inline bool is_single_threaded(void)
{
    return __libc_single_threaded;
}
#else
/* May be false in a process with one thread. Older glibc has the answer in each thread's control block. */
static inline bool is_single_threaded(void)
{
    enum { MULTIPLE_THREADS = 6 };
    if (__builtin_expect(&__libc_single_threaded != NULL, 1))
        return __libc_single_threaded;
#ifdef __x86_64__
    return !((const int __seg_fs *)0)[MULTIPLE_THREADS];
#else
    return false;
#endif
}
#endif

#if !__GLIBC_PREREQ(2, 35)
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_rest[10];
};
#endif
int _dl_find_object(void *address, struct dl_find_object *object) __attribute__((weak)); /* NOLINT */

/* Functions that we hook where they exist: see preload/next.h. */

#if __GLIBC_PREREQ(2, 28)
#include <threads.h>
#else
typedef unsigned long thrd_t;
typedef int (*thrd_start_t)(void *);
int thrd_create(thrd_t *id, thrd_start_t function, void *argument);
#endif
#if !__GLIBC_PREREQ(2, 30)
int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock, const struct timespec *deadline);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock, const struct timespec *deadline);
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline);
#endif
#if !__GLIBC_PREREQ(2, 34)
pid_t _Fork(void);
int execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags);
#endif
#if !__GLIBC_PREREQ(2, 35)
int epoll_pwait2(int fd, struct epoll_event *events, int count, const struct timespec *limit,
                 const sigset_t *mask);
#endif
#if !__GLIBC_PREREQ(2, 39)
#include <spawn.h>
__typeof__(posix_spawn) pidfd_spawn, pidfd_spawnp;
#endif
