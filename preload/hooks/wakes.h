/* wakes.h: tells the collector who wakes a sleeping thread. It sees the sleep itself from outside. */
#pragma once

#include "preload/state.h"

/* Call before the wake, with the object that holds the futex. */
void wakes_announce(const void *object, uint32_t size, struct unwind_caller caller);

/* syscall(SYS_futex), which Rust's locks and C++'s atomic waits use. */
long wakes_syscall(long number, long a, long b, long c, long d, long e, long f);
