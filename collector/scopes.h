/* scopes.h: profiles of one process from one call to another. Each is a file in memory, which `ringprof
 * report` turns into the listing that the process prints. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `collector` is our own path, by which the command is found. */
void scopes_start(const char *collector);

/* Takes over a client that asks to begin or end the scope that its shared_process describes. */
void scopes_request(int client, pid_t pid);

/* Call after the rings were drained. Answers the clients whose requests can be met by now. */
void scopes_tend(void);
