/* calls.h: every system call that the library makes of its own accord, and those that the collector can do
 * without. A test traces the library, and fails on a call that has no row here.
 *
 * A row is CALL(name, use, first arguments). Give the arguments that filters look at. They must be harmless
 * in a throw-away child, so a descriptor is -1. The library skips a forbidden USE_EXTRA if it is made through
 * syscall(), or has a wrapper in preload/direct.c. */
#pragma once

/* clang-format off */
#define OWN_CALLS(CALL) \
    CALL(rt_sigreturn, USE_VITAL) \
    CALL(rt_sigprocmask, USE_VITAL) \
    CALL(rt_sigaction, USE_VITAL) \
    CALL(getpid, USE_VITAL) \
    \
    CALL(clock_gettime, USE_RECORDING, CLOCK_THREAD_CPUTIME_ID) \
    CALL(clock_gettime, USE_RECORDING, CLOCK_PROCESS_CPUTIME_ID) \
    CALL(futex, USE_RECORDING, 0, FUTEX_WAIT) \
    CALL(futex, USE_RECORDING, 0, FUTEX_WAIT_PRIVATE) \
    CALL(futex, USE_RECORDING, 0, FUTEX_WAKE) \
    CALL(gettid, USE_RECORDING) \
    CALL(madvise, USE_RECORDING, 0, 0, MADV_DONTFORK) \
    CALL(mmap, USE_RECORDING, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS) \
    CALL(mmap, USE_RECORDING, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK) \
    CALL(mprotect, USE_RECORDING) \
    CALL(mremap, USE_RECORDING, 0, 0, 0, MREMAP_MAYMOVE) \
    CALL(munmap, USE_RECORDING) \
    CALL(tgkill, USE_RECORDING) \
    \
    CALL(clock_gettime, USE_SAMPLING, -3) \
    CALL(clock_gettime, USE_SAMPLING, -4) \
    CALL(rt_sigqueueinfo, USE_SAMPLING) \
    CALL(rt_sigtimedwait, USE_SAMPLING) \
    CALL(rt_tgsigqueueinfo, USE_SAMPLING) \
    CALL(sigaltstack, USE_SAMPLING) \
    CALL(timer_delete, USE_SAMPLING) \
    CALL(timer_settime, USE_SAMPLING) \
    \
    CALL(close_range, USE_EXTRA, -1) \
    CALL(getcwd, USE_EXTRA) \
    CALL(getdents64, USE_EXTRA, -1) \
    CALL(getppid, USE_EXTRA) \
    CALL(getrusage, USE_EXTRA) \
    CALL(madvise, USE_EXTRA, 0, 0, MADV_DONTNEED) \
    CALL(madvise, USE_EXTRA, 0, 0, MADV_NOHUGEPAGE) \
    CALL(nanosleep, USE_EXTRA) \
    CALL(newfstatat, USE_EXTRA, AT_FDCWD) \
    CALL(prctl, USE_EXTRA, PR_GET_NAME) \
    CALL(prctl, USE_EXTRA, PR_GET_SECCOMP) \
    CALL(prctl, USE_EXTRA, PR_SET_PTRACER) \
    CALL(process_vm_readv, USE_EXTRA) \
    CALL(timer_create, USE_EXTRA, -4) \
    CALL(write, USE_EXTRA, -1) \
    \
    CALL(openat, USE_FILES, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC) \
    CALL(read, USE_FILES, -1) \
    CALL(close, USE_FILES, -1) \
    \
    CALL(socket, USE_SOCKET, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK) \
    CALL(connect, USE_SOCKET, -1) \
    CALL(getsockopt, USE_SOCKET, -1, SOL_SOCKET, SO_PEERCRED) \
    CALL(geteuid, USE_SOCKET) \
    CALL(sendto, USE_SOCKET, -1) \
    CALL(recvmsg, USE_SOCKET, -1) \
    CALL(read, USE_SOCKET, -1) \
    CALL(close, USE_SOCKET, -1) \
    \
    CALL(brk, USE_JOINING) \
    CALL(flock, USE_JOINING, -1, LOCK_SH | LOCK_NB) \
    CALL(getrandom, USE_JOINING) \
    CALL(lseek, USE_JOINING, -1) \
    CALL(madvise, USE_JOINING, 0, 0, MADV_WIPEONFORK) \
    CALL(mmap, USE_JOINING, 0, 0, PROT_READ | PROT_WRITE, MAP_SHARED) \
    CALL(newfstatat, USE_JOINING, -1) \
    CALL(openat, USE_JOINING, AT_FDCWD, 0, O_RDWR | O_CLOEXEC) \
    CALL(pipe2, USE_JOINING) \
    CALL(pread64, USE_JOINING, -1) \
    CALL(prlimit64, USE_JOINING, 0, RLIMIT_NOFILE, 1) \
    \
    CALL(clone, USE_LAUNCHING) \
    CALL(execve, USE_LAUNCHING) \
    CALL(exit, USE_LAUNCHING) \
    CALL(fcntl, USE_LAUNCHING, -1, F_SETFD) \
    CALL(prctl, USE_LAUNCHING, PR_GET_CHILD_SUBREAPER) \
    CALL(setsid, USE_LAUNCHING) \
    CALL(wait4, USE_LAUNCHING) \
    \
    CALL(perf_event_open, USE_COLLECTOR) \
    CALL(ptrace, USE_COLLECTOR, -1, -1) \
    CALL(get_robust_list, USE_COLLECTOR) \
    CALL(pidfd_open, USE_COLLECTOR) \
    CALL(sched_getaffinity, USE_COLLECTOR) \
    CALL(socket, USE_COLLECTOR, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK) \
    CALL(bind, USE_COLLECTOR, -1) \
    CALL(listen, USE_COLLECTOR, -1) \
    CALL(accept4, USE_COLLECTOR, -1) \
    CALL(connect, USE_COLLECTOR, -1) \
    CALL(sendto, USE_COLLECTOR, -1) \
    CALL(tgkill, USE_COLLECTOR) \
    CALL(fchown, USE_COLLECTOR, -1) \
    \
    STAT_CALLS(CALL) \
    ARCH_CALLS(CALL)

/* Of the loader and realpath(). From glibc 2.33 to 2.38 they are all newfstatat. */
#if defined __x86_64__ && !__GLIBC_PREREQ(2, 33)
#define STAT_CALLS(CALL) CALL(fstat, USE_JOINING, -1) CALL(lstat, USE_JOINING) CALL(stat, USE_JOINING)
#elif !__GLIBC_PREREQ(2, 33) || __GLIBC_PREREQ(2, 39)
#define STAT_CALLS(CALL) CALL(fstat, USE_JOINING, -1)
#else
#define STAT_CALLS(CALL)
#endif

#ifdef __x86_64__
#define ARCH_CALLS(CALL) \
    CALL(poll, USE_SOCKET) \
    CALL(readlink, USE_JOINING) \
    CALL(access, USE_LAUNCHING) \
    CALL(dup2, USE_LAUNCHING, -1)
#else
#define ARCH_CALLS(CALL) \
    CALL(ppoll, USE_SOCKET, 0, -1) \
    CALL(readlinkat, USE_JOINING, AT_FDCWD) \
    CALL(faccessat, USE_LAUNCHING, AT_FDCWD) \
    CALL(dup3, USE_LAUNCHING, -1)
#endif
/* clang-format on */
