/* wait_rules.h: which functions mean a lock, and which some other way for threads to wait for each other. */
#pragma once

#include "report/model/profile.h"

enum wait_trait {
    IS_LOCK = 1 << 0,
    HAS_ADDRESS = 1 << 1, /* Its futex is part of it. Otherwise each waiter sleeps on one of its own. */
    HAS_OWNER = 1 << 2,   /* Which the collector knows where to find. */
    IS_TIMED = 1 << 3,    /* By a hook, unless the C library calls it itself. */
    IS_ALWAYS_TIMED = 1 << 4,
    IS_IDLE = 1 << 5,

    /* Where its functions count. */
    IN_POSTGRES = 1 << 6, /* Only in that program, but in any call: not just in a wait for a futex. */
    IF_STANDARD = 1 << 7, /* In a standard library: a user may have a function of that name. */
    IF_CALLER = 1 << 8,   /* As the innermost that is not in one. */
    IF_INNERMOST = 1 << 9,
    IF_HELD = 1 << 10, /* With an owner that was found. */
};

struct wait_rule {
    const char *noun;
    unsigned traits;
    enum awaited_kind kind; /* Not 0: it holds only with a futex of that kind. */
    const char *const *globs;
};

/* The first that holds for a stack counts. Ends with a NULL noun. */
extern const struct wait_rule wait_rules[];

enum { MOST_WAIT_RULES = 63 };
