/* session.h: this process's and its threads' place in the recording, from start or fork to the end. */
#pragma once

#include "common/format/format.h"
#include "preload/state.h"

/* Enters the recording as a new program. `fd` is the shared memory's. */
void session_join(int fd, const char *name);

/* Enters it again as the child of a fork, or leaves it if children are left out. */
void session_rejoin(void);

/* Stops recording this process and its children for good. */
void session_withdraw(void);

/* Starts recording the calling thread. */
void session_start_thread(struct thread *thread, bool is_new);

/* For a thread that no hook saw start. Returns NULL if it cannot be recorded. */
struct thread *session_adopt_thread(void);

/* The calling thread's state, or NULL. Only after process_modes() has said that something is recorded. */
static inline struct thread *session_thread(void)
{
    return likely(local.thread) ? local.thread : session_adopt_thread();
}

/* Tells the collector how the program is about to end. ENDING_RUNNING takes that back. */
void session_announce_end(enum ending ending, int status);

/* Tells the collector of a child that is starting a program, so that it waits for it. */
void session_announce_child(pid_t pid, char *const *environment);
