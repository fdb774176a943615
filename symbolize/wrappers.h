/* wrappers.h: tells from its x86-64 code whether a function only passes a request for memory on: the size
 * comes from its caller, and the block goes back neither filled nor kept. A header in front of the address
 * that it returns, and zeroing, do not count. In doubt it is no wrapper.
 *
 * Whether a callee in another module, or behind a pointer, really allocates is not known here: only a stack
 * shows that. */
#pragma once

#include "symbolize/elf/machine.h"

struct wrappers;

struct wrappers *wrappers_create(struct machine *code); /* That must outlive the result. */
void wrappers_destroy(struct wrappers *wrappers);       /* Accepts NULL. */

/* Of the function that makes the call, or the jump, whose last byte is at `address`. */
bool wrappers_pass_on(struct wrappers *wrappers, uint64_t address);

/* Whether the instructions of an inlined function, for which `is_own` holds, leave the block alone. */
bool wrappers_leave_alone(struct wrappers *wrappers, uint64_t address, bool (*is_own)(void *, uint64_t),
                          void *context);
