/* relay.h: passes the signals that are meant for the program on to it, once each. */
#pragma once

#include <sys/types.h>

void relay_start(pid_t program);

/* Call before the program is reaped. Ctrl-C and SIGTERM then end this process. */
void relay_stop(void);
