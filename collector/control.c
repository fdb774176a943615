#include "collector/control.h"

#include "collector/profile/reader.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { LOCK_POLLS = 200, LOCK_POLL_US = 1000 };

/* Lets go at once: a new recording must not take this process for a collector. */
bool control_is_running(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

static bool read_session(int fd, char *session, size_t size, struct error *err)
{
    struct profile_reader *reader = profile_reader_create(fd);
    struct record record;
    error_set(err, "it is empty");
    bool found = profile_reader_next(reader, &record, err) == PROFILE_RECORD;
    if (found)
        snprintf(session, size, "%.*s", (int)record.recording.session.size,
                 record.recording.session.size ? (const char *)record.recording.session.data : "");
    profile_reader_destroy(reader);
    lseek(fd, 0, SEEK_SET);
    return found;
}

bool control_send(int fd, enum control_request request, struct error *err)
{
    char session[SESSION_NAME_LENGTH + 1];
    if (!read_session(fd, session, sizeof session, err))
        return false;
    if (!control_is_running(fd))
        return error_set(err, "the recording has ended");
    int failure = socket_request(session, request, NULL);
    switch (failure) {
    case 0:
        return true;
    case EPERM:
        return error_set(err, "the recording belongs to another user");
    case ETIMEDOUT:
        return error_set(err, "the collector is stopped");
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
        return error_set(err, "the recording has ended, or runs on another machine");
    default:
        return error_set(err, "cannot reach the collector: %s", strerror(failure));
    }
}

bool control_settle(int fd)
{
    /* A collector that does not answer is most likely finishing. */
    struct error ignored;
    if (control_is_running(fd) && !control_send(fd, CONTROL_SYNC, &ignored))
        for (int poll = 0; poll < LOCK_POLLS && control_is_running(fd); poll++)
            usleep(LOCK_POLL_US);
    return control_is_running(fd);
}
