/* opening.c: a library that was linked without start files never calls __gmon_start__, so the only moment
 * that we get before it may be deleted is before it is loaded. */
#include "preload/next.h"
#include "preload/ring/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Only a file that has just been made is expected to go so soon. */
static bool may_vanish_unseen(const char *path)
{
    static const char call[] = "__gmon_start__";
    struct stat status;
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ctime < clock_ns(CLOCK_REALTIME) / SECOND - MODULE_FRESH_SECONDS)
        return false;
    char head[2048];
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long size = syscall(SYS_read, fd, head, sizeof head);
    syscall(SYS_close, fd);
    return size > 0 && !memmem(head, size, call, sizeof call);
}

__attribute__((noinline)) static void before_opening(const char *path, int flags)
{
    process_modes();
    int saved_errno = errno;
    if (modules_may_announce_early() && path && !(flags & RTLD_NOLOAD) && strchr(path, '/') &&
        may_vanish_unseen(path))
        modules_before_load(path);
    errno = saved_errno;
}

/* Must end in a jump: the loader searches the RUNPATH of whoever the return address belongs to. */
EXPORT void *dlopen(const char *path, int flags)
{
    before_opening(path, flags);
#if __has_attribute(musttail)
    __attribute__((musttail))
#endif
    return next.dlopen(path, flags);
}
