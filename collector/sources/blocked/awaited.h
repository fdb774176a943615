/* awaited.h: what a blocked call waits for, by its arguments. `memory_fd` reads the process's memory, for the
 * one descriptor of a poll and for a lock's owner. Nothing else is taken from there. */
#pragma once

#include "collector/events/events.h"
#include "collector/system/task.h"

/* Its path lasts until the next call. */
struct awaited awaited_in(const struct task *task, const struct task_call *call, int memory_fd);

/* The tid that the call's futex has for an owner, if it is one of glibc's locks or a thread that is being
 * joined. For any other futex this is a number that means nothing, or 0. */
uint32_t awaited_owner(const struct task_call *call, int memory_fd);
