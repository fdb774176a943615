/* poller.h: lets the main thread, which sleeps on the doorbell, also hear of descriptors that become
 * readable. */
#pragma once

#include <stdbool.h>

typedef void poller_handler(int fd);

void poller_start(void);

/* The handler runs once, and once more after each poller_again(). Returns false if it cannot be watched. */
bool poller_add(int fd, poller_handler *handler);
void poller_again(int fd);

/* Runs the handlers of those that are readable. Unless `always`, it costs nothing when none is. */
void poller_dispatch(bool always);
