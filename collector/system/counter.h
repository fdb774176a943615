/* counter.h: turns the timers' ticks into time, by holding them against the recording's clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns whether ticks come from the processor's counter. */
bool counter_start(void);

/* Reads both clocks again. Call it before the rings are drained: all that came before is then in. */
void counter_mark(void);

/* At that mark, and at a time of the profile's. */
uint64_t counter_marked_ticks(void);
uint64_t counter_ticks_at(uint64_t time_ns);

uint64_t counter_ns(uint64_t ticks);
