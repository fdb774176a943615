#include "common/protocol/control.h"

#include "common/format/reader.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    LOCK_POLLS = 200,
    LOCK_POLL_US = 1000,
    RECENT_SECONDS = 10, /* Clocks of different machines are taken to agree to this. */
    GROWTH_POLLS = 125,  /* The file of an idle program grows every second or two. */
    GROWTH_POLL_US = 20000,
};

enum sign {
    SIGN_NONE,
    SIGN_HELD,   /* A collector has the file locked or open. */
    SIGN_UNSURE, /* If a collector had, it might not show from here. */
};

struct origin {
    char session[SESSION_NAME_LENGTH + 1], host[HOST_NAME_MAX + 1];
    uint64_t start_unix_ns;
};

static void copy_text(char *to, size_t size, struct bytes from)
{
    snprintf(to, size, "%.*s", (int)from.size, from.size ? (const char *)from.data : "");
}

static bool read_origin(int fd, struct origin *origin, struct error *err)
{
    struct profile_reader *reader = profile_reader_create(fd);
    struct record record;
    error_set(err, "it is empty");
    bool found = profile_reader_next(reader, &record, err) == PROFILE_RECORD;
    if (found) {
        copy_text(origin->session, sizeof origin->session, record.recording.session);
        copy_text(origin->host, sizeof origin->host, record.recording.host);
        origin->start_unix_ns = record.recording.start_unix_ns;
    }
    profile_reader_destroy(reader);
    lseek(fd, 0, SEEK_SET);
    return found;
}

/* A copy, or a file that was rotated away, names the same collector. */
static enum sign look_among_open_files(pid_t pid, const struct stat *file)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return SIGN_UNSURE;
    bool found = false;
    struct stat other;
    for (struct dirent *entry; !found && (entry = readdir(folder));)
        found = fstatat(dirfd(folder), entry->d_name, &other, 0) == 0 && other.st_dev == file->st_dev &&
                other.st_ino == file->st_ino;
    closedir(folder);
    return found ? SIGN_HELD : SIGN_NONE;
}

/* Fills `origin` if it returns SIGN_UNSURE. */
static enum sign look_for_collector(int fd, struct origin *origin)
{
    /* Lets go at once: a new recording must not take this process for a collector. */
    bool can_lock = flock(fd, LOCK_SH | LOCK_NB) == 0;
    if (can_lock)
        flock(fd, LOCK_UN);
    else if (errno == EWOULDBLOCK)
        return SIGN_HELD;

    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || lseek(fd, 0, SEEK_CUR) != 0 ||
        !read_origin(fd, origin, &(struct error){ "" }))
        return SIGN_NONE;
    struct ucred collector;
    int connection = *origin->session ? socket_connect(origin->session, &collector) : -1;
    if (connection >= 0) {
        close(connection);
        return look_among_open_files(collector.pid, &file);
    }
    char host[sizeof origin->host] = "";
    gethostname(host, sizeof host - 1);
    return can_lock && strcmp(host, origin->host) == 0 ? SIGN_NONE : SIGN_UNSURE;
}

static bool is_recent(int64_t unix_seconds)
{
    return llabs(time(NULL) - unix_seconds) <= RECENT_SECONDS;
}

static bool breaks_off_just_now(int fd, const struct origin *origin)
{
    struct profile_reader *reader = profile_reader_create(fd);
    struct record record;
    uint64_t last_ns = 0;
    enum profile_read result;
    while ((result = profile_reader_next(reader, &record, &(struct error){ "" })) == PROFILE_RECORD &&
           record.type != RECORD_END)
        last_ns = record.type == RECORD_SLICE       ? record.slice.end_ns
                  : record.type == RECORD_RECORDING ? record.recording.begin_ns
                                                    : last_ns;
    profile_reader_destroy(reader);
    lseek(fd, 0, SEEK_SET);
    return result == PROFILE_EOF && is_recent((int64_t)((origin->start_unix_ns + last_ns) / 1000000000));
}

/* The only sign of a collector on another machine, where locks are local or missing. */
static bool is_growing(int fd, const struct origin *origin)
{
    struct stat before, now;
    if (fstat(fd, &before) != 0 || !is_recent(before.st_mtime) || !breaks_off_just_now(fd, origin))
        return false;
    for (int poll = 0; poll < GROWTH_POLLS && fstat(fd, &now) == 0; poll++, usleep(GROWTH_POLL_US))
        if (now.st_size > before.st_size)
            return true;
    return false;
}

bool control_is_running(int fd)
{
    struct origin origin;
    enum sign sign = look_for_collector(fd, &origin);
    return sign == SIGN_UNSURE ? is_growing(fd, &origin) : sign == SIGN_HELD;
}

bool control_send(int fd, enum control_request request, struct error *err)
{
    struct origin origin;
    if (!read_origin(fd, &origin, err))
        return false;
    if (!control_is_running(fd))
        return error_set(err, "the recording has ended");
    int failure = socket_request(origin.session, request, NULL);
    switch (failure) {
    case 0:
        return true;
    case EPERM:
        return error_set(err, "the recording belongs to another user");
    case ETIMEDOUT:
        return error_set(err, "the collector is stopped");
    case ECONNREFUSED:
        return error_set(err, "the recording runs on another machine or in a container, or has ended");
    case ECONNRESET:
    case EPIPE:
        return error_set(err, "the recording has ended");
    default:
        return error_set(err, "cannot reach the collector: %s", strerror(failure));
    }
}

bool control_settle(int fd)
{
    struct origin origin;
    enum sign sign = look_for_collector(fd, &origin);
    if (sign == SIGN_NONE)
        return false;
    /* A collector that does not answer is most likely finishing. */
    if (sign == SIGN_HELD && !control_send(fd, CONTROL_SYNC, &(struct error){ "" }))
        for (int poll = 0; poll < LOCK_POLLS && look_for_collector(fd, &origin) == SIGN_HELD; poll++)
            usleep(LOCK_POLL_US);
    return control_is_running(fd);
}
