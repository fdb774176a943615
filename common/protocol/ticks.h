/* ticks.h: the timestamps of named timers: the processor's own counter, which costs half of what
 * clock_gettime() does. The collector converts them. Signal-safe. */
#pragma once

#include "common/base/system.h"

#include <stdbool.h>

#ifdef __aarch64__
/* The kernel lists this clock source while it trusts the counter to be steady and alike on all processors. */
#define TICKS_SOURCE "arch_sys_counter"

static inline uint64_t ticks_counted(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline uint64_t ticks_in_a_few_ms(void)
{
    uint64_t hz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hz));
    return hz / 256;
}
#else
#define TICKS_SOURCE "tsc"

static inline uint64_t ticks_counted(void)
{
    return __builtin_ia32_rdtsc();
}

static inline uint64_t ticks_in_a_few_ms(void)
{
    return 1 << 23;
}
#endif

/* Without a counter to trust, ticks are nanoseconds. */
static inline uint64_t ticks_now(bool has_counter)
{
    return likely(has_counter) ? ticks_counted() : (uint64_t)clock_ns(CLOCK_MONOTONIC);
}
