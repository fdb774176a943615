/* faults.h: the source of page faults. perf tells of each one's place and size, and copies the stack at a
 * few. */
#pragma once

#include <sys/types.h>

/* Starts on a process's threads, and on all that they start, if faults are recorded. Notes a failure. */
void faults_follow(pid_t pid);
