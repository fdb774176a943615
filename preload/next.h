/* next.h: the definitions that the program would have called without us. */
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/gmon.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/times.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* What _FORTIFY_SOURCE makes of longjmp(). */
void __longjmp_chk(jmp_buf target, int value) __attribute__((noreturn));

int __cxa_atexit(void (*function)(void *), void *argument, void *library);

/* clang-format off */
#define NEXT_FUNCTIONS(X) \
    X(malloc) X(free) X(calloc) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) \
    X(malloc_usable_size) \
    X(mmap) X(munmap) X(mremap) X(mprotect) X(madvise) X(sbrk) X(brk) X(umount2) \
    X(pthread_create) X(thrd_create) X(dlopen) X(dlclose) X(dladdr) X(_exit) X(quick_exit) X(on_exit) X(__cxa_atexit) \
    X(execve) X(execvpe) X(execveat) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) \
    X(pidfd_spawn) X(pidfd_spawnp) \
    X(syscall) X(exit) X(prctl) X(_Fork) X(clone) X(siglongjmp) X(__longjmp_chk) X(sigpending) X(signalfd) \
    X(sigaction) X(signal) X(sysv_signal) X(sigaltstack) X(__monstartup) X(profil) \
    X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock) \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock) \
    X(setcontext) X(clock_gettime) X(clock) X(getrusage) X(times) X(sched_yield) \
    X(pthread_mutex_unlock) X(pthread_rwlock_unlock) X(mincore) \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(pthread_cond_signal) X(pthread_cond_broadcast) \
    X(pthread_sigmask) X(sigtimedwait) X(sigsuspend) X(ppoll) X(pselect) X(epoll_pwait) X(epoll_pwait2)

/* Those that glibc has in two versions that differ. Each has a second hook, old_NAME, and a row in the linker's
 * list of versions, so that a program gets the one that it was linked against. */
#ifdef __x86_64__
#define OLD_QUICK_EXIT "GLIBC_2.10"
#define OLD_SPAWN "GLIBC_2.2.5"
#define OLD_CONDITIONS "GLIBC_2.2.5"
#define NEXT_VERSIONED(X) \
    X(quick_exit, OLD_QUICK_EXIT) X(posix_spawn, OLD_SPAWN) X(posix_spawnp, OLD_SPAWN) \
    X(pthread_cond_wait, OLD_CONDITIONS) X(pthread_cond_timedwait, OLD_CONDITIONS) \
    X(pthread_cond_signal, OLD_CONDITIONS) X(pthread_cond_broadcast, OLD_CONDITIONS)
#else
#define OLD_QUICK_EXIT "GLIBC_2.17"
#define NEXT_VERSIONED(X) X(quick_exit, OLD_QUICK_EXIT)
#endif
/* clang-format on */

#define EXPORT_OLD_VERSION(name, version) __asm__(".symver old_" #name ", " #name "@" version ", remove")

/* Exports hook_NAME for a function that glibc got in 2.`minor`, or moved then. It is no default version, so
 * only a program that was linked against it gets it. One that asks whether the function exists, with dlsym()
 * or a weak reference, gets glibc's answer. */
#define EXPORT_SINCE(name, minor)                                                        \
    EXPORT __typeof__(hook_##name) name##_##minor __attribute__((alias("hook_" #name))); \
    __asm__(".symver " #name "_" #minor ", " #name "@GLIBC_2." #minor ", remove")

/* One that the running glibc lacks is NULL. */
struct next {
#define NEXT_FIELD(name) __typeof__(name) *(name);
    NEXT_FUNCTIONS(NEXT_FIELD)
#undef NEXT_FIELD
#define NEXT_OLD_FIELD(name, version) __typeof__(name) *old_##name;
    NEXT_VERSIONED(NEXT_OLD_FIELD)
#undef NEXT_OLD_FIELD
    bool is_malloc_hidden; /* The program calls another, which comes before ours. */
};

extern struct next next __attribute__((visibility("hidden")));

/* Fills in `next`. Later calls do nothing. */
void next_resolve(void);

/* Another function, from the libraries that were loaded with the program, or NULL. Unlike dlsym(), it leaves
 * dlerror() alone. */
void *next_find(const char *name);
