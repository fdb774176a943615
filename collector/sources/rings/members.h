/* members.h: the source that reads the rings of preloaded processes. It follows each from its arrival to its
 * end. */
#pragma once

#include "collector/processes/process.h"

/* Awaits the process that the user started. */
void members_start(pid_t root, const char *name);

/* Watches a pid that is starting a program. The recording waits for it if it `will_join`. */
void members_expect(pid_t pid, struct process *parent, bool will_join);

/* Whether any process is, or may yet become, a member. */
bool members_remain(void);
