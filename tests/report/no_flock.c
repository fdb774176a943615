/* no_flock.c: a preloaded flock() that does to files what some cluster file systems do. It fails with
 * FLOCK_ERRNO, or locks nothing if that is 0. Shared memory, which has no links, is locked as ever. */
#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int fd, int operation)
{
    const char *failure = getenv("FLOCK_ERRNO");
    struct stat status;
    if (!failure || fstat(fd, &status) != 0 || !status.st_nlink)
        return (int)syscall(SYS_flock, fd, operation);
    errno = atoi(failure);
    return errno ? -1 : 0;
}
