/* copies.h: perf's clocks, which copy a thread's registers and stack and never stop it. A thread has one for
 * each CPU, because only those are inherited, and they write to that CPU's ring. */
#pragma once

#include "collector/outside/perf.h"

/* NULL if perf would serve for that process. Otherwise the cause, until the next call. */
const char *copies_obstacle(pid_t pid);

/* A set of clocks. It lasts while a process that has inherited from it does. These accept NULL. */
struct clocks *clocks_create(void);
struct clocks *clocks_share(struct clocks *clocks);
void clocks_release(struct clocks *clocks);

/* With `has_chain` the kernel also follows frame pointers. Returns false, with errno set, and adds none. */
bool clocks_add(struct clocks *clocks, pid_t tid, bool has_chain);

/* Starts or stops them all. */
void copies_switch(bool is_on);

/* Passes on all that the rings hold. Returns when to call again, or UINT64_MAX. */
uint64_t copies_drain(void (*take)(const struct copy *copy));
