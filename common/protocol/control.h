/* control.h: requests to the collector of a running recording. It obeys its owner alone.
 * A recording is running, or finishing, for as long as the collector holds an exclusive flock() on its file.
 * Where no lock shows, the collector's having the file open says so, and failing that the file's growth.
 */
#pragma once

#include "common/base/error.h"
#include "common/protocol/socket.h"

/* `fd` is as for control_send(). May take seconds for a file that another machine has just left unfinished.
 */
bool control_is_running(int fd);

/* `fd` is the profile, open for reading at its start, where it is left. Returns when the request has been
 * carried out. Fails when the collector is gone, stopped, on another machine or another user's. */
bool control_send(int fd, enum control_request request, struct error *err);

/* Has the collector, if there is one, write all that it has. Returns whether the recording goes on. */
bool control_settle(int fd);
