/* witness.h: a child process that only notes the signals that it gets. Nothing in a signal says whether it
 * was sent to one process or to many, but nobody signals a witness alone. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct sighting {
    int number;
    union sigval value; /* Zero unless it was queued. */
    int64_t time_ns;
};

struct witness {
    pid_t pid;
    int fd;
};

/* The caller has `signals` blocked. A witness that could not start has seen nothing. */
struct witness witness_start(const sigset_t *signals, bool leaves_group);
void witness_stop(struct witness witness);

/* Whether it got the same signal shortly before that time, or since. Each one counts once. */
bool witness_saw(struct witness witness, struct sighting sighting);
