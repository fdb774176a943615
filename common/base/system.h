/* system.h: clocks, futexes, pages and small files, for both ends of the shared memory. Signal-safe, seen by
 * no hook, and no cancellation points; may change errno. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

static inline struct timespec timespec_from_ns(int64_t ns)
{
    return (struct timespec){ ns / SECOND, ns % SECOND };
}

/* 0 if there is no such clock. */
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * SECOND + time.tv_nsec : 0;
}

static inline void futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t limit_ns)
{
    struct timespec limit = timespec_from_ns(limit_ns);
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &limit);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* What rt_sigaction takes. Unlike sigaction(), that accepts glibc's own two signals. */
struct kernel_action {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* To SIG_IGN or SIG_DFL. */
static inline void signal_set_disposition(int number, void (*disposition)(int))
{
    syscall(SYS_rt_sigaction, number, &(struct kernel_action){ .handler = disposition }, NULL,
            sizeof(uint64_t));
}

/* Changes the real mask, and returns what it was. */
static inline uint64_t signals_mask(int how, uint64_t bits)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, how, &bits, &before, sizeof bits);
    return before;
}

/* Zeroed, or NULL. */
static inline void *pages_map(size_t bytes)
{
    void *pages =
        (void *)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Maps them into `*place` on first use, so that they count against no limit until then. NULL on failure.
 * Keeps errno. */
static inline void *pages_once(void *_Atomic *place, size_t bytes)
{
    int saved_errno = errno;
    void *pages = *place ? NULL : pages_map(bytes);
    if (pages && !atomic_compare_exchange_strong(place, &(void *){ NULL }, pages))
        syscall(SYS_munmap, pages, bytes);
    errno = saved_errno;
    return *place;
}

/* Reads the start of a file of /proc, and adds a NUL. Returns the length: 0 on failure. `path` may be in
 * `text`. */
static inline size_t text_read(const char *path, char *text, size_t size)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), length = 0;
    if (fd >= 0) {
        length = syscall(SYS_read, fd, text, size - 1);
        syscall(SYS_close, fd);
    }
    length = length > 0 ? length : 0;
    text[length] = '\0';
    return length;
}

/* Visits each number that a folder of /proc has for a name. `visit` also gets the folder's descriptor.
 * Returns false if it cannot be opened. */
static inline bool folder_visit_numbers(const char *path,
                                        void (*visit)(int number, int folder, void *context), void *context)
{
    int folder = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (folder < 0)
        return false;
    _Alignas(struct dirent64) char entries[1024];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen) {
            const char *name = at + offsetof(struct dirent64, d_name);
            int number = 0;
            for (; *name >= '0' && *name <= '9'; name++)
                number = number * 10 + (*name - '0');
            if (!*name)
                visit(number, folder, context);
        }
    syscall(SYS_close, folder);
    return true;
}

static inline void close_if_from(int fd, int folder, void *lowest)
{
    if (fd >= *(int *)lowest && fd != folder)
        syscall(SYS_close, fd);
}

/* As closefrom(). A seccomp filter may be older than close_range() and kill for it, so under one that comes
 * second. */
static inline void close_from(int lowest)
{
    bool is_filtered = syscall(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L) != 0;
    struct rlimit limit;
    if ((!is_filtered && syscall(SYS_close_range, lowest, ~0U, 0) == 0) ||
        folder_visit_numbers("/proc/self/fd", close_if_from, &lowest) ||
        syscall(SYS_close_range, lowest, ~0U, 0) == 0 ||
        syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) != 0)
        return;
    for (rlim_t fd = lowest; fd < limit.rlim_cur; fd++)
        syscall(SYS_close, fd);
}
