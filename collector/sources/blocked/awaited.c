#include "collector/sources/blocked/awaited.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/select.h>

/* Calls whose kind takes more to find out. */
enum { BY_FD = AWAITED_COUNT, BY_POLL, BY_SELECT, BY_FUTEX, BY_FCNTL };

/* clang-format off */
static const uint8_t kinds[] = {
    [SYS_read] = BY_FD, [SYS_readv] = BY_FD, [SYS_pread64] = BY_FD, [SYS_preadv] = BY_FD, [SYS_preadv2] = BY_FD,
    [SYS_write] = BY_FD, [SYS_writev] = BY_FD, [SYS_pwrite64] = BY_FD, [SYS_pwritev] = BY_FD, [SYS_pwritev2] = BY_FD,
    [SYS_fsync] = BY_FD, [SYS_fdatasync] = BY_FD, [SYS_sync_file_range] = BY_FD, [SYS_syncfs] = BY_FD,
    [SYS_ftruncate] = BY_FD, [SYS_fallocate] = BY_FD, [SYS_fadvise64] = BY_FD, [SYS_readahead] = BY_FD,
    [SYS_fstat] = BY_FD, [SYS_getdents64] = BY_FD, [SYS_ioctl] = BY_FD, [SYS_sendfile] = BY_FD, [SYS_splice] = BY_FD,
    [SYS_tee] = BY_FD, [SYS_vmsplice] = BY_FD, [SYS_copy_file_range] = BY_FD, [SYS_mq_timedreceive] = BY_FD,
    [SYS_mq_timedsend] = BY_FD, [SYS_accept] = BY_FD, [SYS_accept4] = BY_FD, [SYS_connect] = BY_FD,
    [SYS_recvfrom] = BY_FD, [SYS_recvmsg] = BY_FD, [SYS_recvmmsg] = BY_FD, [SYS_sendto] = BY_FD,
    [SYS_sendmsg] = BY_FD, [SYS_sendmmsg] = BY_FD,
    [SYS_ppoll] = BY_POLL, [SYS_pselect6] = BY_SELECT, [SYS_futex] = BY_FUTEX, [SYS_fcntl] = BY_FCNTL,
    [SYS_flock] = AWAITED_FILE_LOCK, [SYS_epoll_pwait] = AWAITED_ANY_FD, [SYS_epoll_pwait2] = AWAITED_ANY_FD,
    [SYS_wait4] = AWAITED_CHILD, [SYS_waitid] = AWAITED_CHILD, [SYS_clone] = AWAITED_CHILD,
    [SYS_clone3] = AWAITED_CHILD, [SYS_nanosleep] = AWAITED_SLEEP, [SYS_clock_nanosleep] = AWAITED_SLEEP,
    [SYS_rt_sigsuspend] = AWAITED_SIGNAL, [SYS_rt_sigtimedwait] = AWAITED_SIGNAL,
    [SYS_semop] = AWAITED_SEMAPHORES, [SYS_semtimedop] = AWAITED_SEMAPHORES,
    [SYS_sync] = AWAITED_IO, [SYS_msync] = AWAITED_IO, [SYS_io_getevents] = AWAITED_IO,
    [SYS_io_pgetevents] = AWAITED_IO, [SYS_io_uring_enter] = AWAITED_IO,
#ifdef SYS_poll
    [SYS_poll] = BY_POLL, [SYS_select] = BY_SELECT, [SYS_epoll_wait] = AWAITED_ANY_FD, [SYS_vfork] = AWAITED_CHILD,
    [SYS_pause] = AWAITED_SIGNAL,
#endif
};
/* clang-format on */

static bool read_memory(int memory_fd, uint64_t address, void *bytes, size_t size)
{
    return pread(memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Only the link is read: to ask about the file itself could block as the thread does. */
static struct awaited of_descriptor(const struct task *task, int fd)
{
    static const char anonymous[] = "anon_inode:";
    static char target[PATH_MAX];
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/task/%d/fd/%d", task->pid, task->tid, fd);
    ssize_t size = readlink(link, target, sizeof target - 1);
    if (size <= 0)
        return (struct awaited){ AWAITED_OTHER_FD, fd, NULL };
    target[size] = '\0';
    if (*target == '/')
        return (struct awaited){ AWAITED_FILE, 0, target };
    if (strncmp(target, anonymous, strlen(anonymous)) != 0)
        return (struct awaited){ *target == 'p'   ? AWAITED_PIPE
                                 : *target == 's' ? AWAITED_SOCKET
                                                  : AWAITED_OTHER_FD,
                                 fd, NULL };
    char *kind = target + strlen(anonymous);
    kind[strcspn(kind, "]")] = '\0';
    return (struct awaited){ AWAITED_OTHER_FD, fd, kind + (*kind == '[') };
}

static struct awaited of_poll(const struct task *task, const uint64_t *arguments, int memory_fd)
{
    struct pollfd only;
    if ((uint32_t)arguments[1] == 1 && read_memory(memory_fd, arguments[0], &only, sizeof only) &&
        only.fd >= 0)
        return of_descriptor(task, only.fd);
    return (struct awaited){ .kind = (uint32_t)arguments[1] ? AWAITED_ANY_FD : AWAITED_SLEEP };
}

static struct awaited of_select(const struct task *task, const uint64_t *arguments, int memory_fd)
{
    uint64_t all[FD_SETSIZE / 64] = { 0 }, set[COUNT_OF(all)];
    size_t words = ((size_t)(uint32_t)arguments[0] + 63) / 64;
    for (int i = 1; i <= 3 && words; i++) {
        if (arguments[i] && (words > COUNT_OF(all) || !read_memory(memory_fd, arguments[i], set, 8 * words)))
            return (struct awaited){ .kind = AWAITED_ANY_FD };
        for (size_t word = 0; arguments[i] && word < words; word++)
            all[word] |= set[word];
    }
    int count = 0, fd = 0;
    for (size_t word = 0; word < COUNT_OF(all); word++) {
        count += __builtin_popcountll(all[word]);
        fd = all[word] ? 64 * (int)word + __builtin_ctzll(all[word]) : fd;
    }
    return count == 1 ? of_descriptor(task, fd)
                      : (struct awaited){ .kind = count ? AWAITED_ANY_FD : AWAITED_SLEEP };
}

enum { CONTENDED = 2 }; /* In glibc's locks. libgomp's have -1. */

static int futex_operation(const uint64_t *arguments)
{
    return (int)arguments[1] & FUTEX_CMD_MASK;
}

static struct awaited of_futex(const uint64_t *arguments)
{
    int operation = futex_operation(arguments), value = (int)arguments[2];
    bool is_lock =
        operation == FUTEX_LOCK_PI || (operation == FUTEX_WAIT && (value == CONTENDED || value == -1));
    return (struct awaited){ is_lock ? AWAITED_LOCK
                             : value ? AWAITED_FUTEX
                                     : AWAITED_ZERO,
                             arguments[0], NULL };
}

static struct awaited of_file_lock(const struct task *task, int fd)
{
    return (struct awaited){ AWAITED_FILE_LOCK, 0, of_descriptor(task, fd).path };
}

struct awaited awaited_in(const struct task *task, const struct task_call *call, int memory_fd)
{
    enum { OFD_SETLKW = 38 };
    const uint64_t *arguments = call->arguments;
    int kind = call->number < 0                       ? AWAITED_NO_CALL
               : call->number < (long)COUNT_OF(kinds) ? kinds[call->number]
                                                      : 0;
    int fd = (int)arguments[0];
    switch (kind) {
    case BY_FD:
        return of_descriptor(task, fd);
    case BY_POLL:
        return of_poll(task, arguments, memory_fd);
    case BY_SELECT:
        return of_select(task, arguments, memory_fd);
    case BY_FUTEX:
        return of_futex(arguments);
    case BY_FCNTL:
        return (int)arguments[1] == F_SETLKW || (int)arguments[1] == OFD_SETLKW ? of_file_lock(task, fd)
                                                                                : of_descriptor(task, fd);
    case AWAITED_FILE_LOCK:
        return of_file_lock(task, fd);
    default:
        return (struct awaited){ kind, kind == AWAITED_SEMAPHORES ? (uint32_t)fd : 0, NULL };
    }
}

uint32_t awaited_owner(const struct task_call *call, int memory_fd)
{
    /* From a futex to the owner's field. A rwlock has two futexes side by side, whose values are small. */
    enum { IN_MUTEX = 8, IN_RWLOCK = 16, MOST_IN_RWLOCK = 3 };
    if (call->number != SYS_futex)
        return 0;
    uint64_t address = call->arguments[0];
    uint32_t owner = call->arguments[2];
    int operation = futex_operation(call->arguments);
    if (operation == FUTEX_WAIT && owner == CONTENDED)
        address += IN_MUTEX;
    else if (operation != FUTEX_LOCK_PI && owner <= MOST_IN_RWLOCK)
        address = address / 8 * 8 + IN_RWLOCK;
    else if (operation != FUTEX_LOCK_PI) /* A robust mutex, or a thread's end: the value is the tid. */
        return owner & FUTEX_TID_MASK;
    return read_memory(memory_fd, address, &owner, sizeof owner) ? owner & FUTEX_TID_MASK : 0;
}
