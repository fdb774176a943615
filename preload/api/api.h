/* api.h: the library's side of ringprof.h, which says what each call does. All of these keep errno. */
#pragma once

#define RINGPROF_LIBRARY_
#include "preload/ringprof.h"
#include "preload/state.h"

/* Sets the calling thread's ringprof_error(), and returns -1. */
int api_fail(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

struct ringprof_timer {
    _Atomic(struct ringprof_timer *) children[4];
    uint32_t id; /* From 1. */
    char name[];
};

struct ringprof_timer *registry_create(const char *name);
struct ringprof_timer *registry_get(const char *name);
struct ringprof_timer *registry_get_or_create(const char *name);

void timers_start(struct ringprof_timer *timer);
void timers_stop(struct ringprof_timer *timer);
size_t timers_enter_block(const char *name, struct ringprof_timer **cache);
void timers_leave_block(size_t entered);

/* Call before a thread starts, so that its timers hang under those that the caller is running. */
void timers_hand_over(struct thread *heir);

/* In the child, where the timers of the thread that forked go on running. */
void timers_after_fork(pid_t parent_tid);

/* Stops the timers of the blocks that are left by a jump to a frame with this stack pointer. */
void timers_unwind(uintptr_t sp);

int scope_check_mode(const char *mode);
int scope_start(const char *mode);
int scope_stop(void);
int scope_call(const char *mode, void (*function)(void *), void *argument);
