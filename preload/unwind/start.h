/* start.h: libunwind before 1.8 calls mincore() when it is first used, to see whether that works. Common
 * seccomp filters kill for it, and only its local API has a use for the answer. */
#pragma once

#include <stdbool.h>

/* Whether the calling thread is making that first use, so that a hook on mincore() should not pass it on. */
bool unwind_is_initialising(void);
