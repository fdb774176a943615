/* survey.h: finds the threads and the processes to sample from outside, and chooses how. */
#pragma once

#include "collector/sources/attached/subject.h"

/* Starts on a process and on all that descend from it. Nothing is preloaded in such a recording. */
struct process *survey_attach_running(pid_t pid);

/* The thread with that id, which is taken in if it belongs to an attached process or to the child of one. */
struct sampled *survey_meet(pid_t tid);

/* Returns when to call again, or UINT64_MAX. */
uint64_t survey_tend(void);
