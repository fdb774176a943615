/* sampler.h: the clocks that interrupt a thread, and what their signal records. May change errno. */
#pragma once

#include "preload/state.h"

#include <signal.h>

/* The clock for a timer of this thread; 0 is the calling one. */
clockid_t sampler_clock(pid_t tid);

/* Starts the calling thread's clock, on the signal that signals_adopt_thread() chose. */
void sampler_start(struct thread *thread, bool is_new);

/* Stops the calling thread's clocks. Signals that they have already raised stay pending. */
void sampler_stop(struct thread *thread);

/* Takes a sample here if the calling thread has run for several ticks' time without meeting one. */
void sampler_catch_up(struct thread *thread);

/* Whether one of our clocks raised this signal. */
bool sampler_owns(const siginfo_t *info);

/* Records a signal of ours. All signals are blocked. */
void sampler_record(const siginfo_t *info, const ucontext_t *context);
