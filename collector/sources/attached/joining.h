/* joining.h: tells a program that the library is not in from one that is still being loaded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `memory` starts as 0, and is passed on to the next call for this program. */
bool joining_is_ruled_out(pid_t pid, uint64_t *memory);
