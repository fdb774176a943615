#include "collector/output/file.h"

#include "collector/system/recording.h"
#include "common/base/array.h"
#include "common/protocol/control.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

/* The ranks of a job share their settings, but each needs its own file. */
static char *complete_pattern(const char *pattern)
{
    if (!recording.rank ||
        (pattern && (strstr(pattern, "%r") || strstr(pattern, "%p") || strncmp(pattern, "/dev/", 5) == 0)))
        return xstrdup(pattern ? pattern : "%e.%p.rprof");
    if (!pattern)
        return xstrdup("%e.%p.rank%r.rprof");
    const char *name = basename(pattern), *dot = strrchr(name, '.');
    int stem = (int)((dot && dot != name ? dot : name + strlen(name)) - pattern);
    return text_format("%.*s.rank%%r%s", stem, pattern, pattern + stem);
}

static bool expand(FILE *out, char letter, const char *program, pid_t pid)
{
    char host[HOST_NAME_MAX + 1] = "";
    switch (letter) {
    case 'e':
        return fputs(program, out) >= 0;
    case 'p':
        return fprintf(out, "%d", pid) > 0;
    case 'h':
        gethostname(host, sizeof host - 1);
        return fputs(host, out) >= 0;
    case 'r':
        return fprintf(out, "%" PRIu64, recording.rank ? recording.rank - 1 : 0) > 0;
    default:
        return false;
    }
}

char *file_expand_path(const char *pattern, const char *program, pid_t pid, struct error *err)
{
    char *whole = complete_pattern(pattern), *folder = *whole == '/' ? NULL : getcwd(NULL, 0), *path = NULL;
    size_t size;
    FILE *out = *whole == '/' || folder ? open_memstream(&path, &size) : NULL;
    if (!out) {
        error_set(err, "cannot write %s: %s", whole, strerror(errno));
    } else {
        if (folder)
            fprintf(out, "%s/", strcmp(folder, "/") == 0 ? "" : folder);
        /* A percent sign before anything else is just a percent sign. */
        for (const char *at = whole; *at; at++)
            if (*at == '%' && expand(out, at[1], program, pid))
                at++;
            else
                fputc(*(at += at[0] == '%' && at[1] == '%'), out);
        fclose(out);
    }
    free(folder);
    free(whole);
    return path;
}

int file_open_regular(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    errno = ENOENT;
    return -1;
}

/* For another user's profile, which we cannot open. The list's device numbers are not always those of stat().
 */
static bool is_listed_as_locked(ino_t inode)
{
    FILE *locks = fopen("/proc/locks", "re");
    if (!locks)
        return true;
    char line[256], wanted[32];
    snprintf(wanted, sizeof wanted, ":%ju ", (uintmax_t)inode);
    bool found = false;
    while (!found && fgets(line, sizeof line, locks))
        found = strstr(line, "FLOCK") && strstr(line, "WRITE") && strstr(line, wanted);
    fclose(locks);
    return found;
}

bool file_is_busy(const char *path, bool settles)
{
    struct stat before, after;
    if (lstat(path, &before) != 0)
        return false;
    int fd = file_open_regular(path);
    bool is_locked = fd < 0 ? errno == EACCES && is_listed_as_locked(before.st_ino)
                            : (settles ? control_settle : control_is_running)(fd);
    if (fd >= 0)
        close(fd);
    /* A rotation lets go of a file only after the next has taken its name. */
    return is_locked || (lstat(path, &after) == 0 && after.st_ino != before.st_ino);
}

static int fail(const char *path, const char *cause, struct error *err)
{
    error_set(err, "cannot write %s: %s", path, cause);
    return -1;
}

static int fail_by_errno(const char *path, enum launch_outcome *outcome, struct error *err)
{
    if (errno == ENOSPC || errno == EDQUOT || errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        *outcome = LAUNCH_FAILED;
    return fail(path, strerror(errno), err);
}

int file_create(const char *path, enum launch_outcome *outcome, struct error *err)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    bool is_busy = file_is_busy(path, true);
    *outcome = is_busy ? LAUNCH_BUSY : LAUNCH_REFUSED;
    if (is_busy)
        return fail(path, "it is still being recorded", err);
    if (exists && S_ISDIR(status.st_mode))
        return fail(path, strerror(EISDIR), err);
    bool is_device = exists && S_ISCHR(status.st_mode); /* Such as /dev/null, which must stay where it is. */
    if (exists && !is_device && !S_ISREG(status.st_mode) &&
        (!S_ISLNK(status.st_mode) || strncmp(path, "/dev/", 5) == 0))
        return fail(path, "it is not a regular file", err);
    if (exists && !is_device) {
        char *old = text_format("%s.old", path);
        int failure = rename(path, old) == 0 ? 0 : fail_by_errno(path, outcome, err);
        free(old);
        if (failure)
            return failure;
    }

    int fd =
        open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | (is_device ? 0 : O_CREAT | O_EXCL), 0600);
    if (fd < 0)
        return fail_by_errno(path, outcome, err);
    *outcome = LAUNCH_RECORDING;
    if (!is_device) {
        fchmod(fd, 0600); /* Whatever the umask. */
        flock(fd, LOCK_EX);
    }
    return fd;
}

void file_discard(int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
}
