/* workers.h: threads that take jobs from the main one. Each starts when it is first needed, and sleeps
 * between jobs. They are numbered from 0, and there is at most one for each core but the first. */
#pragma once

enum { MOST_WORKERS = 8 }; /* More than the main thread can keep busy. */

/* The lowest one that has no job, or -1. */
int workers_find_idle(void);

void worker_begin(int worker, void (*job)(void *argument), void *argument);

/* These return when it has no job, and when none has. */
void worker_await(int worker);
void workers_await(void);
