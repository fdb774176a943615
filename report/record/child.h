/* child.h: runs the program as a child that behaves, towards the terminal and its caller, as if run directly.
 */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int release_fd;
};

/* Forks. The child waits for child_release(), so that the collector can be started with its pid. */
bool child_create(struct child *child, const char *path, char **arguments, const char *library,
                  struct error *err);

/* Lets it run the program in that session. With NULL it leaves instead. */
void child_release(struct child *child, const char *session, bool keeps_stdout);

/* Passes signals on to it until it ends, and returns its status as a shell gives it. It is left a zombie, for
 * the collector to read, until the caller reaps it. Returns -1 if CLOCK_MONOTONIC reaches the limit first. */
int child_wait(const struct child *child, int64_t limit_ns);

/* Says why a program did not start, and returns 126 or 127. */
int child_explain(const char *name, int failure);
