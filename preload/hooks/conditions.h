/* conditions.h: when was a thread in pthread_cond_wait() woken? glibc takes the mutex back without a call
 * that a hook sees, so that moment is where a wait for the mutex begins. Takes no lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sleeper {
    int place; /* Negative: the table is full. */
    uint32_t earlier_wakes;
};

/* Call these with the mutex held, before and after the wait. */
struct sleeper conditions_enter(const void *condition);
void conditions_leave(struct sleeper sleeper);

/* Between the two, once, if the wait has ended by a signal or a broadcast. 0: none was seen. */
int64_t conditions_claim_wake_ns(struct sleeper sleeper);

/* Call before the condition is signalled. Returns whether a thread is known to wait for that. */
bool conditions_wake(const void *condition, bool is_broadcast);
