/* stale.h: where leaks are looked for, wipes old addresses that would make a lost block seem reachable. */
#pragma once

#include "preload/state.h"

static inline bool stale_is_wiped(void)
{
    return unlikely(session.settings.modes & MODE_LEAKS);
}

/* What an earlier block has left in a new one. Pages that are untouched stay so. Accepts NULL. */
void stale_wipe_block(void *block, size_t size) __attribute__((visibility("hidden")));

/* realloc(), and the same for the part by which the block grows. */
void *stale_reallocate(void *block, size_t size) __attribute__((visibility("hidden")));

/* What the allocator and the hook have left on the stack and in registers, and then goes back to
 * INSIDE_PROGRAM. Returns `block`, so that a hook can jump here, and have its own frame wiped too. */
void *stale_leave(void *block) __attribute__((visibility("hidden")));

/* For a block whose contents are undefined. Returns it. */
static inline void *stale_wiped(void *block, size_t size)
{
    if (stale_is_wiped())
        stale_wipe_block(block, size);
    return block;
}
