/* learn.h: finds the rule for an address that has none yet, and adds it to the rules. */
#pragma once

#include "preload/unwind/gate.h"
#include "preload/unwind/modules.h"

/* First frames that no table marks as such. Filled in at start. */
struct landmarks {
    uintptr_t loader_entry;     /* Constructors are called from just after it. */
    uintptr_t coroutine_return; /* What makecontext() leaves as its function's return address. */
};

extern struct landmarks learn_landmarks;

static inline bool module_is_loader(const struct module *module)
{
    return learn_landmarks.loader_entry - module->start < module->end - module->start;
}

/* The rule for `pc` - 1; RULE_UNKNOWN if the gate stayed shut. If `doubtful`, `pc` may be a stale word from
 * the stack, so its module may vanish meanwhile. */
union rule learn_rule(uintptr_t pc, enum gate_patience patience, bool doubtful);
