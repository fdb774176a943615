/* claim.h: decides when a preloaded program's profile gets the output's name.
 *
 * A service's variables are inherited by its health checks and its reload and stop commands, and nothing but
 * their length tells them from the service. So a run that finds the name in use, or on a profile that is
 * worth keeping, is recorded in memory until it has earned the name. docs/servers.md states the rule. */
#pragma once

#include "collector/output/output.h"
#include "common/protocol/launch.h"

/* As file_create(), but the descriptor may be of a file in memory. Never LAUNCH_BUSY. */
int claim_open(const char *path, enum launch_outcome *outcome, struct error *err);

/* When claim_tend() next has work, as the profile counts. UINT64_MAX: the profile is not in memory. */
uint64_t claim_due_ns(void);

/* Moves the profile to a file, and starts its rotation, if the time has come. Call it while the run lasts. */
void claim_tend(struct output *output);

/* Copies a profile that is still in memory to PATH.brief. */
void claim_save_brief(void);
