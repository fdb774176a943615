/* trampolines.h: hooks that are given out while the program runs, each for one function of one allocator. No
 * code is made: there is a fixed number of them. One thread at a time may open them. */
#pragma once

#include "preload/rebind/entries.h"

#include <stdbool.h>

/* Returns a function that records what `entry` says and calls `real`. If none is left, returns 0 and counts a
 * loss. `helper` is ENTRY_VISITOR, for an entry that needs it. */
uintptr_t trampoline_open(uintptr_t real, const struct entry *entry, int shift, uintptr_t helper);

/* Those whose real functions are gone. */
void trampolines_close(bool (*is_gone)(uintptr_t real));

/* The real function, if this is a trampoline, and otherwise the function itself. */
void *trampoline_bypass(void *function);
