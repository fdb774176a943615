/* choice.h: the running processes that the user has named. */
#pragma once

#include "common/protocol/settings.h"

#include <sys/types.h>

/* Takes the pid and the name of LAUNCH_FOR_ATTACH, and makes them those of the first process that can be
 * sampled. Leaves in the settings the modes that can be had. Fails if nothing is left. */
bool choice_make(pid_t *pid, const char **name, struct settings *settings, struct error *err);

/* Once the recording has started. Notes what was refused. */
void choice_attach(void);

/* Ends the recording if the command that started it has gone. Returns when to call again, or UINT64_MAX. */
uint64_t choice_tend(void);
