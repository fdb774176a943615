/* relay.h: passes the signals that `record` is sent on to the program, unless they reach it by themselves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* From now on no signal ends this process, but those of job control stop it. */
void relay_start(pid_t program);

/* Passes signals on, until a child may have ended. Returns false if CLOCK_MONOTONIC reaches the limit first.
 */
bool relay_run(int64_t limit_ns);

/* The program has ended. Only the terminal's interrupt key can now end this process before its time. */
void relay_stop(void);
