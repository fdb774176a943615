/* exit_wait.h: holds back the exit of the first process of a bare preload until its profile is whole, because
 * a container's init or a batch system may then kill the collector at once. Signal-safe. */
#pragma once

#include <stdbool.h>

/* Whether this process is the one that waits. */
bool exit_wait_is_due(void);

/* Call it after session_announce_end(). Waits, for a limited time, if exit_wait_is_due(). With `is_final` the
 * caller will end the process and take no lock on the way, and no more of the program's code runs. */
void exit_wait(bool is_final);
