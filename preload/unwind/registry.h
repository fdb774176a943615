/* registry.h: the unwind tables that a JIT compiler has registered. Signal-safe. */
#pragma once

#include "preload/unwind/unwind.h"

/* Takes no lock, so it may be wrong while a table comes or goes. */
bool registry_covers(uintptr_t address);

/* The rest is for use under the lock. */

struct image *registry_image(void);

/* Its rules have module 0, and last until a table is withdrawn. */
union rule registry_rule(uintptr_t pc);
