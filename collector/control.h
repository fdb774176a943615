/* control.h: requests to the collector of a running recording. It obeys its owner alone.
 * A recording is running, or finishing, for as long as the collector holds an exclusive flock() on its file.
 */
#pragma once

#include "symbolize/base/error.h"

enum control_request {
    CONTROL_JOIN,   /* From a program after an exec: asks for the shared memory. */
    CONTROL_SCOPE,  /* From a program: begins or ends a scope. A pipe with the listing answers the end. */
    CONTROL_FINISH, /* From a container's PID 1, which takes the collector with it: finish the file now. */
    CONTROL_SYNC,   /* Write all that has been recorded; if no process is left, finish the file. */
    CONTROL_START,
    CONTROL_STOP,
    CONTROL_CLOSE_UNUSED, /* From a program that wants to unmount: close the files that no process uses. */
    CONTROL_REQUEST_COUNT,
};

bool control_is_running(int fd);

/* `fd` is the profile, open for reading at its start, where it is left. Returns when the request has been
 * carried out. Fails when the collector is gone, stopped, on another machine or another user's. */
bool control_send(int fd, enum control_request request, struct error *err);

/* Has the collector, if there is one, write all that it has. Returns whether the recording goes on. */
bool control_settle(int fd);
