/* thread.h: gives each thread its rings, its walkers and a stack for the signal handler. Keeps errno. */
#pragma once

#include "preload/state.h"

#include <signal.h>

/* State for a thread that is about to start, or NULL. Reuses that of a thread that has gone. */
struct thread *thread_acquire(void);

/* Makes it available again, once its thread has gone. */
void thread_release(struct thread *thread);

/* State with no slot yet, or NULL. */
struct thread *thread_create(void);
void thread_use_slot(struct thread *thread, struct shared_slot *slot);

/* Makes it the calling thread's, and tells the collector. `is_new`: the thread has used no CPU time to speak
 * of. */
void thread_attach(struct thread *thread, bool is_new);

/* Tells the collector the calling thread's last name and its CPU time. */
void thread_announce_end(void);

/* Where the signal handler runs, unless the program gives the thread an alternate stack of its own. */
stack_t thread_signal_stack(const struct thread *thread);

/* Of all that a thread has outside the shared memory, from the start of that stack. */
size_t thread_private_bytes(void);

/* The hook that was sending an event will never finish. */
void thread_abandon_event(struct thread *thread);

/* Those that /proc lists, which includes glibc's own. May change errno. */
void thread_visit_others(void (*visit)(pid_t tid));
