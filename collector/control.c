#include "collector/control.h"

#include "collector/shared/socket.h"

#include <errno.h>
#include <string.h>

bool control_send(const char *session, enum control_request request, struct error *err)
{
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
