/* root.h: follows the end of the process that the user started. A container's init or a batch system may kill
 * all that is left at that moment, the collector too, so the file has to be whole by then. `record` asks for
 * that before it exits. Under a bare preload the process itself does: see preload/session/exit_wait.h. */
#pragma once

#include <stdbool.h>

/* Tells the first process to wait for root_release() when it exits. */
void root_expect_exit_wait(void);

/* Whether it has ended. If it is waiting to, this ends it in the books. */
bool root_has_ended(void);

/* Whether it is waiting for root_release(). */
bool root_waits(void);

void root_release(void);
