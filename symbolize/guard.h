/* guard.h: survives faults while reading mapped files, which may be damaged or cut short at any moment. */
#pragma once

#include <stdbool.h>

/* Returns false if `work` faulted or gave up. What it was building is then in no known state: leak it.
 * Calls may nest. Faults elsewhere in the process go to whatever handled them before. */
bool guard_run(void (*work)(void *), void *argument);

/* Only inside guard_run(). */
__attribute__((noreturn)) void guard_give_up(void);
