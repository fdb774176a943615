/* parking.h: stops the other threads of a process that is held back at its exit. Without us they would be
 * dead by then, and they must not go on among destroyed objects. Signal-safe. */
#pragma once

#include "preload/state.h"

/* With all signals blocked. Returns only in the first thread to exit, which decides the status. */
void parking_claim_exit(void);

/* The caller takes no lock afterwards. If `awaits`, each thread stops between two hooks, and this returns
 * once they all have, or after a short time. */
void parking_stop_others(bool awaits);

/* Does not return if the others have been stopped. */
void parking_in_new_thread(void);

/* Completes the calling thread's, and puts them where a scan finds them. */
void parking_leave_roots(struct thread_roots *roots);

/* Stops here if the others are being stopped. A thread that resizes in a loop, and waits for room in its
 * ring, may never be found outside the hook, and must not stop while its block is nowhere. */
void parking_before_resize(const void *block);
