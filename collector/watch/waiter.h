/* waiter.h: lets the main thread, which sleeps on the doorbell, also hear of descriptors that become
 * readable. */
#pragma once

#include <stdbool.h>

typedef void waiter_handler(int fd);

void waiter_start(void);

/* The handler runs once, and once more after each waiter_again(). Returns false if it cannot be watched. */
bool waiter_add(int fd, waiter_handler *handler);
void waiter_again(int fd);

/* Runs the handlers of those that are readable. Unless `always`, it costs nothing when none is. */
void waiter_dispatch(bool always);
