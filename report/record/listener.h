/* listener.h: a child process that only notes the signals that it gets. Nothing in a signal says whether it
 * was sent to one process or to many, but nobody signals a listener alone. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct received_signal {
    int number;
    union sigval value; /* Zero unless it was queued. */
    int64_t time_ns;
};

struct listener {
    pid_t pid;
    int fd;
};

/* The caller has `signals` blocked. A listener that could not start has seen nothing. */
struct listener listener_start(const sigset_t *signals, bool leaves_group);
void listener_stop(struct listener listener);

/* Whether it got the same signal shortly before that time, or since. Each one counts once. */
bool listener_got(struct listener listener, struct received_signal received);
