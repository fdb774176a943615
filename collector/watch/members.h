/* members.h: follows processes from their arrival to their end, and owns their slots. */
#pragma once

#include "collector/process.h"

/* Awaits the process that the user started. */
void members_start(pid_t root, const char *name);

/* Watches a pid that is starting a program. The recording waits for it if it `will_join`. */
void members_expect(pid_t pid, struct process *parent, bool will_join);

/* Takes in new threads and processes, drains every ring, and ends the processes that have died. Returns the
 * most words that any slot held. */
uint64_t members_poll(void);

/* Reads a running process's CPU time and size. */
void members_refresh(struct process *process);

/* Whether any process is, or may yet become, a member. */
bool members_remain(void);

/* Ends one that does nothing more before it exits. */
void members_end(struct process *process);

/* Ends those that have said that they are about to, as PID 1 does before its container goes. */
void members_end_announced(void);

/* Tells every process, present or future, what to record. */
void members_set_modes(uint32_t modes);

/* Tells one member to record these as well. */
void members_set_scope(struct process *process, uint32_t modes);
