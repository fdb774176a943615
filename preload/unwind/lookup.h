/* lookup.h: finds the rule for an address that has none yet, and adds it to the rules. */
#pragma once

#include "preload/unwind/lock.h"
#include "preload/unwind/modules.h"

/* First frames that no table marks as such. Filled in at start. */
struct first_frames {
    uintptr_t loader_entry;     /* Constructors are called from just after it. */
    uintptr_t coroutine_return; /* What makecontext() leaves as its function's return address. */
};

extern struct first_frames first_frames;

static inline bool module_is_loader(const struct module *module)
{
    return first_frames.loader_entry - module->start < module->end - module->start;
}

/* The rule for `pc` - 1; RULE_UNKNOWN if the lock or the code could not be had. If `is_guess`, `pc` may be a
 * stale word from the stack, so its module may vanish meanwhile. */
union rule lookup_rule(uintptr_t pc, enum unwind_lock_mode lock_mode, bool is_guess);
